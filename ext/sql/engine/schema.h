// A table's columns in one flat list. Column 0 is the hidden one that takes the recording.
#pragma once

#include "sql/table.h"

struct bound_column {
    const char *name;
    enum column_type type;
    size_t offset;
    union cell (*get)(void *object, struct scan *scan);
    void *(*locate)(struct scan *scan);
    const char *description;
};

struct schema {
    const struct table *table;
    VECTOR(struct bound_column) columns;
    struct pool names;
};

bool schema_build(struct schema *schema, const struct table *table);
void schema_free(struct schema *schema);
// -1 if there is none.
int schema_find(const struct schema *schema, const char *name);
// The column in whose order the rows come, or -1.
int schema_sorted_column(const struct schema *schema);
const char *column_type_name(enum column_type type);

ALWAYS_INLINE union cell null_cell(enum column_type type)
{
    return integer_cell(type <= COLUMN_REAL ? UNKNOWN : 0);
}

ALWAYS_INLINE bool cell_is_null(union cell cell, enum column_type type)
{
    return cell.integer == null_cell(type).integer;
}

ALWAYS_INLINE union cell column_read(const struct bound_column *column, struct scan *scan)
{
    char *object = column->locate ? column->locate(scan) : scan->row;
    if (!object)
        return null_cell(column->type);
    if (column->get)
        return column->get(object, scan);
    union cell cell = {0};
    memcpy(&cell, object + column->offset, column->type <= COLUMN_REAL ? sizeof cell : sizeof cell.text);
    return cell;
}

// SQLite's order, in which NULL is first. Not for blobs.
int cell_compare(union cell a, union cell b, enum column_type type);
// The current row's position, or a hash of its values if the table gives none.
uint64_t scan_identify_row(struct scan *scan);
