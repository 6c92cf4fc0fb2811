// Fills a sorted snapshot from a table that can read all its rows at once, on several threads.
//
// Such a table sorts its rows into kinds, which agree in every column that must be worked out. Only one row of each
// kind is then looked at. The other columns are plain numbers, which the threads copy for each row.
#pragma once

#include "base/parallel.h"
#include "sql/engine/snapshot.h"

// The rows that one thread read, in the order of the table.
struct bulk_part {
    VECTOR(union cell) cells;      // for each row, its position and then its copied columns
    VECTOR(uint32_t) kinds;        // for each row, as this part numbers them
    VECTOR(uint32_t) shared_kinds; // for each of those numbers, the one that all parts share
};

struct bulk_rows {
    // The table sets these for the columns that it will copy. The snapshot's keys must not be among them.
    bool is_copied[64];
    struct bulk_part parts[MOST_THREADS];
    size_t part_count, kind_count;
    void *examples; // the table's own, for each kind; the engine frees it
};

struct bulk_reader {
    // False if it cannot, for these columns or this recording, or if the task fails. It applies the filters on the
    // copied columns.
    bool (*read)(struct scan *scan, const struct snapshot_slot *slots, struct bulk_rows *rows);
    // Puts the scan on a row of that kind.
    void (*enter_kind)(struct scan *scan, const struct bulk_rows *rows, size_t kind);
    // How many rows the table has, at the cost of reading them; UINT64_MAX if it cannot tell.
    uint64_t (*count)(struct recording *recording, struct task *task);
};

// False, with the snapshot still empty, if the table cannot be read that way; and if the task fails.
bool bulk_fill(struct snapshot *snapshot, struct scan *scan);
