#include "sql/engine/snapshot.h"

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->references)
        return;
    free(snapshot->slots);
    free(snapshot->order);
    vector_free(&snapshot->cells);
    map_free(&snapshot->groups);
    pool_free(&snapshot->values);
    free(snapshot);
}

static void choose_keys(struct snapshot *snapshot, const struct plan *plan)
{
    for (int i = 0; i < plan->order_count; i++)
        snapshot->keys[snapshot->key_count++] = plan->order[i];
    for (const struct plan_term *term = plan->arguments;
         !plan->order_count && term < plan->arguments + plan->argument_count; term++) {
        if (!term->column || term->is_constant || term->sign == TERM_IN)
            continue;
        if (term->sign == TERM_EQUAL)
            snapshot->keys[snapshot->key_count++] = *term;
        else if (!snapshot->range_column)
            snapshot->range_column = term->column;
    }
}

static union cell keep_cell(struct snapshot *snapshot, union cell cell, enum column_type type, const union cell *above)
{
    if (type == COLUMN_TEXT && cell.text)
        return above && same_text(above->text, cell.text)
                   ? *above
                   : text_cell(pool_intern(&snapshot->values, cell.text, strlen(cell.text)));
    if (type == COLUMN_BLOB && cell.blob) {
        struct bytes copy = {arena_copy(&snapshot->values.arena, cell.blob->data, cell.blob->size), cell.blob->size};
        cell.blob = arena_copy(&snapshot->values.arena, &copy, sizeof copy);
    }
    return cell;
}

// Texts are interned, so equal ones have equal bits.
static uint64_t add_to_key(uint64_t key, union cell cell, enum column_type type)
{
    return hash_mix(key, type == COLUMN_REAL && cell.real == 0 ? 0 : cell.integer);
}

static struct snapshot_group *group_of_row(struct snapshot *snapshot, const union cell *row)
{
    uint64_t key = 0;
    for (const struct plan_term *term = snapshot->keys; term < snapshot->keys + snapshot->key_count; term++)
        key = add_to_key(key, row[snapshot->slots[term->column]], snapshot->schema->columns.items[term->column].type);
    return map_put(&snapshot->groups, &key);
}

// Leaves each row's group in `groups`.
static bool copy_rows(struct snapshot *snapshot, struct scan *scan, struct rows *groups)
{
    LOCAL_VECTOR(const struct bound_column *, used);
    for (size_t column = 1; column < snapshot->schema->columns.count; column++)
        if (snapshot->slots[column] && !vector_push(&used, &snapshot->schema->columns.items[column]))
            return false;
    while (scan_next_passing(scan)) {
        if (snapshot->count == UINT32_MAX)
            return task_fail(scan->task, "too many rows to join or sort; filter them first, or use a counted table");
        if (!vector_reserve(&snapshot->cells, snapshot->cells.count + snapshot->width))
            return false;
        union cell *row = snapshot->cells.items + snapshot->cells.count, *cell = row;
        *cell++ = integer_cell((int64_t)scan_identify_row(scan));
        vector_each (column, &used) {
            *cell = keep_cell(snapshot, column_read(*column, scan), (*column)->type,
                              snapshot->count ? cell - snapshot->width : NULL);
            cell++;
        }
        struct snapshot_group *group = group_of_row(snapshot, row);
        if (!group || !rows_add(groups, (uint32_t){group - snapshot->groups.items}))
            return false;
        if (!group->count++)
            group->first_row = snapshot->count;
        snapshot->cells.count += snapshot->width;
        if (++snapshot->count % 1024 == 0 && !task_continues(scan->task, "grouping rows", -1))
            return false;
    }
    return task_ok(scan->task);
}

static int compare_groups(const void *a, const void *b, void *context)
{
    const struct snapshot *snapshot = context;
    const union cell *first =
        snapshot->cells.items + snapshot->groups.items[*(const uint32_t *)a].first_row * snapshot->width;
    const union cell *second =
        snapshot->cells.items + snapshot->groups.items[*(const uint32_t *)b].first_row * snapshot->width;
    for (const struct plan_term *term = snapshot->keys; term < snapshot->keys + snapshot->key_count; term++) {
        int slot = snapshot->slots[term->column];
        int order = cell_compare(first[slot], second[slot], snapshot->schema->columns.items[term->column].type);
        if (order)
            return term->sign == TERM_DESCENDING ? -order : order;
    }
    return 0;
}

static bool place_groups(struct snapshot *snapshot, bool is_sorted)
{
    uint32_t *sequence AUTO_FREE = memory_zeroed(snapshot->groups.count + 1, sizeof *sequence), start = 0;
    if (!sequence)
        return false;
    for (size_t i = 0; i < snapshot->groups.count; i++)
        sequence[i] = i;
    if (is_sorted)
        qsort_r(sequence, snapshot->groups.count, sizeof *sequence, compare_groups, snapshot);
    for (size_t i = 0; i < snapshot->groups.count; i++) {
        struct snapshot_group *group = &snapshot->groups.items[sequence[i]];
        group->start = start;
        start += group->count;
        group->count = 0;
    }
    return true;
}

struct ranked_row {
    uint64_t key;
    size_t row;
};

static bool place_rows(struct snapshot *snapshot, const uint32_t *groups)
{
    LOCAL_VECTOR(struct ranked_row, ranked);
    for (size_t row = 0; snapshot->range_column && row < snapshot->count; row++) {
        uint64_t value = snapshot->cells.items[row * snapshot->width + snapshot->slots[snapshot->range_column]].integer;
        if (!vector_push(&ranked, (struct ranked_row){value ^ 1ULL << 63, row}))
            return false;
    }
    if (!vector_sort_by(&ranked, key) ||
        !(snapshot->order = memory_zeroed(snapshot->count + 1, sizeof *snapshot->order)))
        return false;
    for (size_t i = 0; i < snapshot->count; i++) {
        size_t row = ranked.count ? ranked.items[i].row : i;
        struct snapshot_group *group = &snapshot->groups.items[groups[row]];
        snapshot->order[group->start + group->count++] = row;
    }
    return true;
}

struct snapshot *snapshot_take(struct scan *scan, const struct plan *plan)
{
    struct snapshot *snapshot = memory_zeroed(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    *snapshot = (struct snapshot){1, scan->schema, memory_zeroed(scan->schema->columns.count, sizeof *snapshot->slots),
                                  .width = 1};
    for (size_t column = 1; snapshot->slots && column < scan->schema->columns.count; column++)
        if (plan_uses(plan, column))
            snapshot->slots[column] = (int)snapshot->width++;
    choose_keys(snapshot, plan);
    struct rows groups AUTO_FREE = {.row_size = sizeof(uint32_t)};
    if (snapshot->slots && copy_rows(snapshot, scan, &groups) && place_groups(snapshot, plan->order_count) &&
        place_rows(snapshot, (const uint32_t *)groups.items))
        return snapshot;
    snapshot_release(snapshot);
    return NULL;
}

static const struct filter *filter_for(const struct filter_list *list, const struct plan_term *key)
{
    for (const struct filter *filter = list->filters; filter < list->filters + list->count; filter++)
        if (filter->term.column == key->column && filter->term.sign == key->sign)
            return filter;
    return NULL;
}

// The first place from `start` whose value is more than `limit`, or with `or_equal` at least that.
static size_t first_past(const struct snapshot *snapshot, size_t start, size_t end, int64_t limit, bool or_equal)
{
    while (start < end) {
        size_t middle = start + (end - start) / 2;
        int64_t value = snapshot_row(snapshot, middle)[snapshot->slots[snapshot->range_column]].integer;
        if (value > limit || (or_equal && value == limit))
            end = middle;
        else
            start = middle + 1;
    }
    return start;
}

void snapshot_find(const struct snapshot *snapshot, const struct filter_list *filters, size_t *start, size_t *end)
{
    *start = 0;
    *end = filters->rejects_all ? 0 : snapshot->count;
    uint64_t key = 0;
    for (const struct plan_term *term = snapshot->keys; term < snapshot->keys + snapshot->key_count; term++) {
        const struct filter *filter = filter_for(filters, term);
        if (!filter)
            return;
        key = add_to_key(
            key, filter->text ? text_cell(pool_find(&snapshot->values, filter->text)) : integer_cell(filter->low),
            filter->type);
    }
    const struct snapshot_group *group = *end ? map_get(&snapshot->groups, &key) : NULL;
    *start = group ? group->start : 0;
    *end = group ? group->start + group->count : 0;
    for (const struct filter *filter = filters->filters; filter < filters->filters + filters->count; filter++) {
        if (filter->term.column == snapshot->range_column && filter->term.sign != TERM_IN) {
            *start = first_past(snapshot, *start, *end, filter->low, true);
            *end = first_past(snapshot, *start, *end, filter->high, false);
        }
    }
}
