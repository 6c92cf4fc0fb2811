#include "sql/engine/bulk.h"

#define REJECTED UINT32_MAX

struct filling {
    struct snapshot *snapshot;
    struct scan *scan;
    struct bulk_rows rows;
    int copied_slots[64]; // where in a row of the snapshot each of a part's cells goes
    size_t copied_count;

    // For each kind: its group or REJECTED, and a row of the snapshot with the columns that are not copied.
    uint32_t *groups;
    union cell *cells;
    uint32_t *places[MOST_THREADS]; // for each part and group, where the next row goes
};

static bool kind_passes(const struct filling *filling)
{
    const struct filter_list *list = filling->scan->filters;
    for (const struct filter *filter = list->filters; filter < list->filters + list->count; filter++) {
        const struct bound_column *column = &filling->snapshot->schema->columns.items[filter->term.column];
        if (!filling->rows.is_copied[filter->term.column] && !filter_passes(filter, column_read(column, filling->scan)))
            return false;
    }
    return true;
}

static void read_shared_cells(struct filling *filling, union cell *row)
{
    struct snapshot *snapshot = filling->snapshot;
    for (size_t i = 1; i < snapshot->schema->columns.count; i++) {
        const struct bound_column *column = &snapshot->schema->columns.items[i];
        if (snapshot->slots[i].home == SLOT_IN_ROW && !filling->rows.is_copied[i])
            row[snapshot->slots[i].index] = snapshot_keep(snapshot, column_read(column, filling->scan), column->type);
    }
}

static bool work_out_kinds(struct filling *filling)
{
    struct snapshot *snapshot = filling->snapshot;
    struct scan *scan = filling->scan;
    filling->groups = memory_zeroed(filling->rows.kind_count, sizeof *filling->groups);
    filling->cells = memory_zeroed(filling->rows.kind_count, snapshot->width * sizeof *filling->cells);
    for (size_t kind = 0; kind < filling->rows.kind_count && task_ok(scan->task); kind++) {
        if (kind % 1024 == 0 && !task_continues(scan->task, "grouping rows", -1))
            return false;
        scan->schema->table->bulk->enter_kind(scan, &filling->rows, kind);
        filling->groups[kind] = REJECTED;
        const struct snapshot_group *group = kind_passes(filling) ? snapshot_group_of_row(snapshot, scan) : NULL;
        if (!group)
            continue;
        filling->groups[kind] = group - snapshot->groups.items;
        if (filling->copied_count < snapshot->width)
            read_shared_cells(filling, filling->cells + kind * snapshot->width);
    }
    return task_ok(scan->task);
}

// Gives each row its shared kind, and leaves in `places` how many rows the part has in each group.
static bool count_part(void *context, size_t index, struct task *task)
{
    struct filling *filling = context;
    const struct bulk_part *part = &filling->rows.parts[index];
    uint32_t *counts = filling->places[index] = memory_zeroed(filling->snapshot->groups.count, sizeof *counts);
    if (!counts)
        return false;
    vector_each (kind, &part->kinds) {
        *kind = part->shared_kinds.items[*kind];
        if (filling->groups[*kind] != REJECTED)
            counts[filling->groups[*kind]]++;
    }
    return task_ok(task);
}

// Within a group, each part's rows follow those of the parts before.
static bool place_parts(struct filling *filling)
{
    struct snapshot *snapshot = filling->snapshot;
    for (size_t part = 0; part < filling->rows.part_count; part++) {
        for (size_t i = 0; i < snapshot->groups.count; i++) {
            snapshot->groups.items[i].count += filling->places[part][i];
            snapshot->count += filling->places[part][i];
        }
    }
    if (!snapshot_place_groups(snapshot, true))
        return false;
    for (size_t part = 0; part < filling->rows.part_count; part++) {
        for (size_t i = 0; i < snapshot->groups.count; i++) {
            struct snapshot_group *group = &snapshot->groups.items[i];
            uint32_t count = filling->places[part][i];
            filling->places[part][i] = group->start + group->count;
            group->count += count;
        }
    }
    snapshot->cells.count = snapshot->cells.capacity = snapshot->count * snapshot->width;
    snapshot->cells.items = memory_resize(NULL, snapshot->cells.count, sizeof *snapshot->cells.items);
    return snapshot->cells.items;
}

static bool move_part(void *context, size_t index, struct task *task)
{
    const struct filling *filling = context;
    const struct bulk_part *part = &filling->rows.parts[index];
    uint32_t *places = filling->places[index];
    const size_t width = filling->snapshot->width, copied = filling->copied_count;
    for (size_t i = 0; i < part->kinds.count; i++) {
        size_t kind = part->kinds.items[i];
        if (filling->groups[kind] == REJECTED)
            continue;
        union cell *row = filling->snapshot->cells.items + places[filling->groups[kind]]++ * width;
        if (copied < width)
            memcpy(row, filling->cells + kind * width, width * sizeof *row);
        for (size_t cell = 0; cell < copied; cell++)
            row[filling->copied_slots[cell]] = part->cells.items[i * copied + cell];
    }
    return task_ok(task);
}

static bool fill(struct filling *filling)
{
    struct task *task = filling->scan->task;
    size_t parts = filling->rows.part_count, rows = 0;
    filling->copied_count = 1;
    for (size_t i = 1; i < LENGTH(filling->rows.is_copied); i++)
        if (filling->rows.is_copied[i])
            filling->copied_slots[filling->copied_count++] = filling->snapshot->slots[i].index;
    for (size_t i = 0; i < parts; i++)
        rows += filling->rows.parts[i].kinds.count;
    if (rows >= UINT32_MAX)
        return task_fail(task, "too many rows to sort; filter them first, or use a counted table");
    return work_out_kinds(filling) && parallel_run(task, parts, parts, count_part, filling) && place_parts(filling) &&
           parallel_run(task, parts, parts, move_part, filling);
}

bool bulk_fill(struct snapshot *snapshot, struct scan *scan)
{
    const struct bulk_reader *reader = scan->schema->table->bulk;
    struct filling filling = {snapshot, scan};
    if (!reader || scan->filters->rejects_all || scan->schema->columns.count > LENGTH(filling.rows.is_copied))
        return false;
    bool is_filled = reader->read(scan, snapshot->slots, &filling.rows) && fill(&filling);
    for (size_t i = 0; i < MOST_THREADS; i++) {
        vector_free(&filling.rows.parts[i].kinds);
        vector_free(&filling.rows.parts[i].cells);
        vector_free(&filling.rows.parts[i].shared_kinds);
        free(filling.places[i]);
    }
    free(filling.rows.examples);
    free(filling.groups);
    free(filling.cells);
    return is_filled;
}
