// `dtprof_values`, which has each text of the large plain copies once. A folded stack is kept there as a path in a
// tree.
#pragma once

#include "sql/saved/database.h"
#include "sql/saved/format.h"

struct plain_value {
    struct plain_value_key {
        const char *text;      // or NULL for a step of a path,
        uint32_t name, parent; // which has these numbers
    } key;
    bool is_stored, is_committed;
};
ASSERT_KEY(struct plain_value_key, text, name, parent);

struct plain_values {
    sqlite3_stmt *insert;
    struct pool texts;
    MAP(struct plain_value) known; // each one's number is its place here, from 1
};

// These return a SQLite code.
int plain_values_open(struct plain_values *values, struct private_database *database);
// Binds a cell as it is.
int plain_bind(sqlite3_stmt *statement, int parameter, union cell cell, enum column_type type);
// Binds the number of a text of that column, or NULL.
int plain_bind_text_number(struct plain_values *values, sqlite3_stmt *statement, int parameter, const char *column,
                           const char *text);

// Adds the SQL that gives the text back, from the SQL of its number.
void plain_add_text_lookup(struct text *sql, const char *column, const char *number);
// Call it when a transaction ends.
void plain_values_settle(struct plain_values *values, bool is_committed);
void plain_values_close(struct plain_values *values);
