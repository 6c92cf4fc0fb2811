// The part of `type_members` that is saved: each type that another saved table names, whole, with every other type of
// the same name. So a join to it by id, by member or by name gives what it gives on the recording.
#pragma once

#include "sql/saved/writer.h"

// In the order in which they are looked up: the types that ids lead to add their names.
enum type_key { BY_TYPE_ID, BY_MEMBER_ID, BY_TYPE_NAME, TYPE_KEYS };

struct met_key {
    uint64_t key;     // an id, or a hash of the name
    const char *name; // or NULL
    bool has_rows;
};

// A zeroed one is empty.
struct met_types {
    MAP(struct met_key) keys[TYPE_KEYS];
    struct pool pool;
    VECTOR(struct key_column {
        int column;
        enum type_key key;
    }) columns; // of the table that is being written
};

// Call these for each table that is written, and for each of its rows.
bool met_types_begin_table(struct met_types *met, const struct schema *schema);
bool met_types_add_row(struct met_types *met, sqlite3_stmt *query);

// Writes the rows of `type_members`, which has been begun, and ends it.
bool met_types_write(struct met_types *met, struct profile_writer *writer);
void met_types_free(struct met_types *met);
