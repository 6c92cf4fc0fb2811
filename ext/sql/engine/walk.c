#include "sql/engine/walk.h"

static void enter_group(struct walk *walk, size_t index)
{
    const struct snapshot *snapshot = walk->snapshot;
    walk->cells[SLOT_IN_KEYS] = snapshot->key_cells.items + index * snapshot->key_count;
    walk->next = snapshot->groups.items[index].start;
    walk->left = snapshot->groups.items[index].count;
}

bool walk_next_group(struct walk *walk)
{
    while (!walk->left && walk->next_group < walk->end_group)
        enter_group(walk, walk->snapshot->sequence[walk->next_group++]);
    return walk->left;
}

// The first place in a group whose value is more than `limit`, or with `or_equal` at least that.
static size_t first_past(const struct snapshot *snapshot, size_t start, size_t end, int64_t limit, bool or_equal)
{
    while (start < end) {
        size_t middle = start + (end - start) / 2;
        int64_t value = snapshot_row(snapshot, middle)[snapshot->slots[snapshot->range_column].index].integer;
        if (value != UNKNOWN && (value > limit || (or_equal && value == limit)))
            end = middle;
        else
            start = middle + 1;
    }
    return start;
}

static void narrow_to_range(struct walk *walk, const struct filter_list *list)
{
    size_t start = walk->next, end = start + walk->left;
    for (const struct filter *filter = list->filters; filter < list->filters + list->count; filter++) {
        if (filter->term.column == walk->snapshot->range_column && filter_is_range(filter)) {
            start = first_past(walk->snapshot, start, end, filter->low, true);
            end = first_past(walk->snapshot, start, end, filter->high, false);
        }
    }
    walk->next = walk->step > 0 ? start : end - 1;
    walk->left = end - start;
}

// One that allows a single value, which may be NULL.
static const struct filter *filter_of_key(const struct filter_list *list, int column)
{
    for (const struct filter *filter = list->filters; filter < list->filters + list->count; filter++)
        if (filter->term.column == column && (filter->term.sign == TERM_EQUAL || filter->term.sign == TERM_IS))
            return filter;
    return NULL;
}

bool walk_start(struct walk *walk, const struct snapshot *snapshot, const struct plan *plan,
                const struct filter_list *filters)
{
    *walk = (struct walk){snapshot, .step = 1};
    if (filters->rejects_all)
        return true;
    if (!plan->has_keys) {
        walk->end_group = snapshot->groups.count;
        return true;
    }
    uint64_t key = 0;
    for (int i = 0; i < snapshot->key_count; i++) {
        const struct filter *filter = filter_of_key(filters, snapshot->keys[i].column);
        if (!filter) {
            walk->end_group = snapshot->groups.count;
            return false;
        }
        union cell wanted = integer_cell(filter->low);
        if (filter->term.sign == TERM_IS)
            wanted = null_cell(filter->type);
        else if (filter->text)
            wanted = text_cell(pool_find(&snapshot->values, filter->text));
        // No row has that text. Its NULL must not be taken for SQL's.
        if (filter->text && !wanted.text)
            return true;
        key = hash_mix(key, wanted.integer);
    }
    const struct snapshot_group *group = map_get(&snapshot->groups, &key);
    if (!group)
        return true;
    if (plan->order_count && plan->order[0].sign == TERM_DESCENDING)
        walk->step = -1;
    enter_group(walk, group - snapshot->groups.items);
    narrow_to_range(walk, filters);
    return true;
}
