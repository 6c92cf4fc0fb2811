#include "sql/engine/snapshot.h"

#include "sql/engine/bulk.h"

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->references)
        return;
    free(snapshot->slots);
    free(snapshot->sequence);
    free(snapshot->order);
    vector_free(&snapshot->cells);
    vector_free(&snapshot->key_cells);
    map_free(&snapshot->groups);
    pool_free(&snapshot->values);
    free(snapshot);
}

static void add_key(struct snapshot *snapshot, struct plan_term term)
{
    snapshot->slots[term.column] = (struct snapshot_slot){SLOT_IN_KEYS, snapshot->key_count};
    snapshot->keys[snapshot->key_count++] = term;
}

static void choose_keys(struct snapshot *snapshot, const struct plan *plan, bool serves_any_key)
{
    if (!plan->has_keys) {
        for (int i = 0; i < plan->order_count; i++)
            add_key(snapshot, plan->order[i]);
        return;
    }
    if (plan->order_count)
        snapshot->range_column = plan->order[0].column;
    for (int i = 0; serves_any_key && i < plan->argument_count; i++) {
        struct plan_term term = plan->arguments[i];
        if (!term_is_key(term))
            continue;
        if (term.sign == TERM_EQUAL || term.sign == TERM_IS)
            add_key(snapshot, term);
        else if (!snapshot->range_column)
            snapshot->range_column = term.column;
    }
    // All the rows of a group have the same value there.
    if (snapshot->slots[snapshot->range_column].home == SLOT_IN_KEYS)
        snapshot->range_column = 0;
}

union cell snapshot_keep(struct snapshot *snapshot, union cell cell, enum column_type type)
{
    if (type == COLUMN_TEXT && cell.text)
        return text_cell(pool_intern(&snapshot->values, cell.text, strlen(cell.text)));
    if (type == COLUMN_BLOB && cell.blob) {
        struct bytes copy = {arena_copy(&snapshot->values.arena, cell.blob->data, cell.blob->size), cell.blob->size};
        cell.blob = arena_copy(&snapshot->values.arena, &copy, sizeof copy);
    }
    return cell;
}

// A text is often that of `recent`, which may be NULL.
static union cell read_and_keep(struct snapshot *snapshot, const struct bound_column *column, struct scan *scan,
                                const union cell *recent)
{
    union cell cell = column_read(column, scan);
    if (column->type == COLUMN_TEXT && recent && same_text(recent->text, cell.text))
        return *recent;
    return snapshot_keep(snapshot, cell, column->type);
}

struct snapshot_group *snapshot_group_of_row(struct snapshot *snapshot, struct scan *scan)
{
    // The keys are put where those of a new group belong.
    size_t known = snapshot->groups.count;
    if (!vector_reserve(&snapshot->key_cells, (known + 1) * snapshot->key_count + 1))
        return NULL;
    union cell *cells = snapshot->key_cells.items + known * snapshot->key_count;
    uint64_t key = 0;
    for (int i = 0; i < snapshot->key_count; i++) {
        const struct bound_column *column = &snapshot->schema->columns.items[snapshot->keys[i].column];
        cells[i] = read_and_keep(snapshot, column, scan, known ? &cells[i - snapshot->key_count] : NULL);
        // Texts are interned, so equal ones have equal bits.
        key = hash_mix(key, column->type == COLUMN_REAL && cells[i].real == 0 ? 0 : cells[i].integer);
    }
    return map_put(&snapshot->groups, &key);
}

// Leaves each row's group in `groups`.
static bool copy_rows(struct snapshot *snapshot, struct scan *scan, struct rows *groups)
{
    LOCAL_VECTOR(const struct bound_column *, used);
    for (size_t column = 1; column < snapshot->schema->columns.count; column++)
        if (snapshot->slots[column].home == SLOT_IN_ROW &&
            !vector_push(&used, &snapshot->schema->columns.items[column]))
            return false;
    while (scan_next_passing(scan)) {
        if (snapshot->count == UINT32_MAX)
            return task_fail(scan->task, "too many rows to join or sort; filter them first, or use a counted table");
        if (!vector_reserve(&snapshot->cells, snapshot->cells.count + snapshot->width))
            return false;
        union cell *cell = snapshot->cells.items + snapshot->cells.count;
        *cell++ = integer_cell((int64_t)scan_identify_row(scan));
        vector_each (column, &used) {
            *cell = read_and_keep(snapshot, *column, scan, snapshot->count ? cell - snapshot->width : NULL);
            cell++;
        }
        struct snapshot_group *group = snapshot_group_of_row(snapshot, scan);
        if (!group || !rows_add(groups, (uint32_t){group - snapshot->groups.items}))
            return false;
        group->count++;
        snapshot->cells.count += snapshot->width;
        if (++snapshot->count % 1024 == 0 && !task_continues(scan->task, "grouping rows", -1))
            return false;
    }
    return task_ok(scan->task);
}

static int compare_groups(const void *a, const void *b, void *context)
{
    const struct snapshot *snapshot = context;
    const union cell *first = snapshot->key_cells.items + (size_t) * (const uint32_t *)a * snapshot->key_count;
    const union cell *second = snapshot->key_cells.items + (size_t) * (const uint32_t *)b * snapshot->key_count;
    for (int i = 0; i < snapshot->key_count; i++) {
        const struct plan_term *term = &snapshot->keys[i];
        int order = cell_compare(first[i], second[i], snapshot->schema->columns.items[term->column].type);
        if (order)
            return term->sign == TERM_DESCENDING ? -order : order;
    }
    return 0;
}

bool snapshot_place_groups(struct snapshot *snapshot, bool is_sorted)
{
    snapshot->sequence = memory_zeroed(snapshot->groups.count, sizeof *snapshot->sequence);
    if (!snapshot->sequence)
        return false;
    for (size_t i = 0; i < snapshot->groups.count; i++)
        snapshot->sequence[i] = i;
    if (is_sorted)
        qsort_r(snapshot->sequence, snapshot->groups.count, sizeof *snapshot->sequence, compare_groups, snapshot);
    uint32_t start = 0;
    for (size_t i = 0; i < snapshot->groups.count; i++) {
        struct snapshot_group *group = &snapshot->groups.items[snapshot->sequence[i]];
        group->start = start;
        start += group->count;
        group->count = 0;
    }
    return true;
}

static void place_row(struct snapshot *snapshot, const uint32_t *groups, size_t row)
{
    struct snapshot_group *group = &snapshot->groups.items[groups[row]];
    snapshot->order[group->start + group->count++] = row;
}

struct ranked_row {
    uint64_t key;
    size_t row;
};

// NULL comes first, as in SQLite, and equal values stay in the order of the table.
static bool place_rows(struct snapshot *snapshot, const uint32_t *groups)
{
    snapshot->order = memory_zeroed(snapshot->count, sizeof *snapshot->order);
    if (!snapshot->order)
        return false;
    LOCAL_VECTOR(struct ranked_row, ranked);
    int index = snapshot->slots[snapshot->range_column].index;
    for (size_t row = 0; row < snapshot->count; row++) {
        int64_t value = snapshot->range_column ? snapshot->cells.items[row * snapshot->width + index].integer : UNKNOWN;
        if (value == UNKNOWN)
            place_row(snapshot, groups, row);
        else if (!vector_push(&ranked, (struct ranked_row){(uint64_t)value ^ 1ULL << 63, row}))
            return false;
    }
    if (!vector_sort_by(&ranked, key))
        return false;
    vector_each (entry, &ranked)
        place_row(snapshot, groups, entry->row);
    return true;
}

static bool fill(struct snapshot *snapshot, struct scan *scan, const struct plan *plan)
{
    bool is_sorted = !plan->has_keys && plan->order_count;
    if (is_sorted && bulk_fill(snapshot, scan))
        return true;
    struct rows groups AUTO_FREE = {.row_size = sizeof(uint32_t)};
    return task_ok(scan->task) && copy_rows(snapshot, scan, &groups) && snapshot_place_groups(snapshot, is_sorted) &&
           place_rows(snapshot, (const uint32_t *)groups.items);
}

struct snapshot *snapshot_take(struct scan *scan, const struct plan *plan, bool serves_any_key)
{
    struct snapshot *snapshot = memory_zeroed(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    size_t columns = scan->schema->columns.count;
    *snapshot = (struct snapshot){1, scan->schema, memory_zeroed(columns, sizeof *snapshot->slots), .width = 1};
    if (snapshot->slots) {
        choose_keys(snapshot, plan, serves_any_key);
        for (size_t column = 1; column < columns; column++)
            if (plan_uses(plan, column) && snapshot->slots[column].home == SLOT_NOWHERE)
                snapshot->slots[column] = (struct snapshot_slot){SLOT_IN_ROW, (int)snapshot->width++};
        if (fill(snapshot, scan, plan))
            return snapshot;
    }
    snapshot_release(snapshot);
    return NULL;
}
