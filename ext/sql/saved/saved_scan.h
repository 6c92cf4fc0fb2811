// Reads a table or a report from a saved profile, in the place of its own code. Columns are matched by name, so a file
// serves releases that have more of them, or fewer.
#pragma once

#include "sql/engine/filter.h"
#include "sql/saved/unpacking.h"

// A table's columns, bound to the scan below.
struct saved_view {
    struct table table;
    struct schema schema;
};

struct used_column {
    int index, saved_index; // in the schema, and in the file
    const struct unpacked_column *unpacked;
};

struct saved_scan {
    struct scan scan;
    struct saved_table *table;
    VECTOR(struct used_column) used; // those that the filters test come first, in their order
    union cell *cells;

    struct unpacked_part *part;
    size_t next_part, rows_before;
    const struct part_index *index; // which gives the rows that are tried, if there is one
    size_t next_row;
};

// False for a live recording, and for a report that must be worked out from the saved tables.
bool saved_table_serves(const struct recording *recording, const struct schema *schema, const struct plan *plan);
// Whether a repeated plan should look up each key, and not take a snapshot.
bool saved_table_seeks(const struct recording *recording, const struct schema *schema, const struct plan *plan);
// Builds the view once. NULL when memory runs out.
const struct schema *saved_view_schema(struct saved_view *view, const struct schema *schema);
