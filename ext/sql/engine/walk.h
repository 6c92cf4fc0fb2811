// Steps through the rows of a snapshot that may pass some filters.
#pragma once

#include "sql/engine/snapshot.h"

struct walk {
    const struct snapshot *snapshot;
    size_t next_group, end_group;             // in the snapshot's sequence
    size_t next, left;                        // in the order of rows, within the current group
    int step;                                 // 1 or -1
    const union cell *cells[SLOT_IN_ROW + 1]; // of the current row, by the home of a slot
};

// False if a key is of a type that the snapshot cannot look up. It then has every row, but not in the plan's order.
bool walk_start(struct walk *walk, const struct snapshot *snapshot, const struct plan *plan,
                const struct filter_list *filters);
bool walk_next_group(struct walk *walk);

ALWAYS_INLINE const union cell *snapshot_row(const struct snapshot *snapshot, size_t place)
{
    return snapshot->cells.items + (snapshot->order ? snapshot->order[place] : place) * snapshot->width;
}

ALWAYS_INLINE bool walk_next(struct walk *walk)
{
    enum { AHEAD = 8 };
    if (!walk->left && !walk_next_group(walk))
        return false;
    const struct snapshot *snapshot = walk->snapshot;
    if (snapshot->order && walk->next + AHEAD < snapshot->count)
        __builtin_prefetch(snapshot_row(snapshot, walk->next + AHEAD));
    walk->cells[SLOT_IN_ROW] = snapshot_row(snapshot, walk->next);
    walk->next += walk->step;
    walk->left--;
    return true;
}

ALWAYS_INLINE union cell walk_cell(const struct walk *walk, int column, enum column_type type)
{
    struct snapshot_slot slot = walk->snapshot->slots[column];
    return slot.home == SLOT_NOWHERE ? null_cell(type) : walk->cells[slot.home][slot.index];
}
