// Gathers the rows of one part of a table, and packs each column in the coding that suits it. See format.h.
#pragma once

#include "sql/saved/format.h"
#include "sql/sqlite.h"

struct gathered_value {
    uint64_t key; // a number's bits, or a hash of the bytes
    struct bytes bytes;
};

struct gathered_column {
    enum column_type type;
    MAP(struct gathered_value) values; // in the order first seen
    VECTOR(uint32_t) numbers;          // of each row's value, from 1; 0 is NULL
    bool is_listed;                    // once it is packed
};

// A zeroed one is empty.
struct gathered_part {
    VECTOR(struct gathered_column) columns;
    size_t rows, bytes;
    struct arena arena;
};

bool gathered_add_column(struct gathered_part *part, enum column_type type);
// Takes the statement's current row.
bool gathered_add_row(struct gathered_part *part, sqlite3_stmt *statement);
bool gathered_is_full(const struct gathered_part *part);
// Keeps the columns' types.
void gathered_drop_rows(struct gathered_part *part);
void gathered_free(struct gathered_part *part);

// Columns must be packed from left to right.
bool pack_column(struct gathered_part *part, size_t index, struct text *blob);
// One zstd frame, with a checksum.
bool pack_bytes(const struct text *bytes, struct text *blob);
