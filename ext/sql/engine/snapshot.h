// A copy of the columns that a plan uses, grouped by key. It serves GROUP BY and ORDER BY, and the inner side of a
// join, for which SQLite builds no index on a virtual table. Keys are kept once for each group, and the other columns
// for each row.
#pragma once

#include "sql/engine/filter.h"

struct snapshot_group {
    uint64_t key; // a hash of the key columns
    uint32_t start, count;
};

// Where a column is. One that the plan does not use is nowhere, and is NULL.
struct snapshot_slot {
    enum { SLOT_NOWHERE, SLOT_IN_KEYS, SLOT_IN_ROW } home;
    int index;
};

struct snapshot {
    unsigned references;
    const struct schema *schema;
    struct snapshot_slot *slots;
    struct pool values;

    struct plan_term keys[MOST_TERMS];
    int key_count;
    MAP(struct snapshot_group) groups;
    VECTOR(union cell) key_cells; // for each group
    uint32_t *sequence;           // the groups in order

    size_t count, width;
    VECTOR(union cell) cells; // each row's position, then its columns
    uint32_t *order;          // the rows by group; NULL if `cells` has them so
    int range_column;         // within a group, rows ascend in this column, unless it is 0
};

// Reads an open scan to its end. With `serves_any_key`, it is grouped by the plan's keys, which the scan did not test.
struct snapshot *snapshot_take(struct scan *scan, const struct plan *plan, bool serves_any_key);
void snapshot_release(struct snapshot *snapshot);

// For bulk.c, which fills a snapshot too. The first gives the group of the scan's row, and the second sets each
// group's start from the counts, and leaves the counts at 0.
struct snapshot_group *snapshot_group_of_row(struct snapshot *snapshot, struct scan *scan);
bool snapshot_place_groups(struct snapshot *snapshot, bool is_sorted);
// A cell that lasts as long as the snapshot.
union cell snapshot_keep(struct snapshot *snapshot, union cell cell, enum column_type type);
