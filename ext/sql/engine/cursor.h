// Where a cursor's rows come from: the table's own scan, a saved profile's, or a snapshot of either.
#pragma once

#include "sql/engine/walk.h"
#include "sql/saved/saved_scan.h"

// What a plan has done to one recording in the running statements. A correlated subquery opens a new cursor each
// time, so this is kept with the table.
struct plan_history {
    int serial;
    struct recording *recording;
    struct snapshot *snapshot;
};

struct virtual_table {
    sqlite3_vtab base;
    struct connection *connection;
    struct schema schema;
    struct saved_view saved;
    unsigned cursors, next_history;
    struct plan_history histories[16];
};

// The positions of rows that were stepped over at once, for a plan that reads no column.
struct skipped_rows {
    VECTOR(uint64_t) positions;
    size_t next;
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    struct virtual_table *table;
    bool is_scanning, is_skipping, is_at_end;
    struct scan *scan;
    struct skipped_rows skipped;
    struct snapshot *snapshot;
    struct walk walk;

    struct recording *recording;
    char *argument;
    struct plan plan;
    struct filter_list filters;
    struct call call;
};

// NULL when memory runs out.
struct table_cursor *cursor_open(struct virtual_table *table);
void cursor_close(struct table_cursor *cursor);

// Puts it before the first row of a plan. `argument` names the recording. A failure is left in the cursor's task.
void cursor_start(struct table_cursor *cursor, const char *argument, sqlite3_value **arguments);
// Leaves it at the end, with no rows.
void cursor_stop(struct table_cursor *cursor);
// Steps a cursor that has no snapshot.
void cursor_advance_scan(struct table_cursor *cursor);
