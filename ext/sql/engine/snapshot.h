// A copy of the columns that a plan uses, grouped by key. It serves GROUP BY and ORDER BY, and the inner side of a
// join, for which SQLite builds no index on a virtual table.
#pragma once

#include "sql/engine/filter.h"

struct snapshot_group {
    uint64_t key; // a hash of the key columns
    uint32_t first_row, start, count;
};

struct snapshot {
    unsigned references;
    const struct schema *schema;
    int *slots; // for each column, its place in a row; slot 0 has the row's position
    size_t width;
    VECTOR(union cell) cells;
    struct pool values;

    struct plan_term keys[MOST_TERMS];
    int key_count, range_column; // within a group, rows ascend in `range_column`, unless that is 0
    MAP(struct snapshot_group) groups;
    uint32_t *order;
    size_t count;
};

// Reads an open scan to its end.
struct snapshot *snapshot_take(struct scan *scan, const struct plan *plan);
void snapshot_release(struct snapshot *snapshot);

// The part of the order that may pass the filters.
void snapshot_find(const struct snapshot *snapshot, const struct filter_list *filters, size_t *start, size_t *end);

ALWAYS_INLINE const union cell *snapshot_row(const struct snapshot *snapshot, size_t place_in_order)
{
    return snapshot->cells.items + snapshot->order[place_in_order] * snapshot->width;
}
