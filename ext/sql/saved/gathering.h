// The rows of one part of a table, held column by column until they are packed.
#pragma once

#include "sql/saved/format.h"
#include "sql/sqlite.h"

enum { MOST_GUIDE_KEYS = 4 };

struct gathered_value {
    uint64_t key; // a number's bits, or a hash of the bytes
    struct bytes bytes;
};

struct gathered_column {
    const char *name;
    enum column_type type;
    MAP(struct gathered_value) values; // in the order first seen
    VECTOR(uint32_t) numbers;          // of each row's value, from 1; 0 is NULL
    enum coding coding;                // once it is packed
};

// A zeroed one is empty.
struct gathered_part {
    const struct gathered_part *guide; // if it has one, its first column is GUIDE_ROW
    VECTOR(struct gathered_column) columns;
    size_t rows, bytes;
    struct arena arena;
    struct pool names;
};

bool gathered_add_column(struct gathered_part *part, const char *name, enum column_type type);
// NULL if there is none.
const struct gathered_column *gathered_column_named(const struct gathered_part *part, const char *name);

// Takes the statement's current row.
bool gathered_add_row(struct gathered_part *part, sqlite3_stmt *statement);
bool gathered_is_full(const struct gathered_part *part);
// Fills GUIDE_ROW with rows that agree in the named columns. A poor choice of those costs room, and nothing else.
bool gathered_find_guide_rows(struct gathered_part *part, const char *const *key_names);
// Keeps the columns.
void gathered_drop_rows(struct gathered_part *part);
void gathered_free(struct gathered_part *part);

// In these, a NULL value is SQL's NULL. Bytes are not copied.
bool gathered_push(struct gathered_column *column, const struct gathered_value *value);
bool gathered_same(const struct gathered_value *a, const struct gathered_value *b);
void gathered_empty_column(struct gathered_column *column);

static inline const struct gathered_value *gathered_at(const struct gathered_column *column, size_t row)
{
    uint32_t number = column->numbers.items[row];
    return number ? &column->values.items[number - 1] : NULL;
}
