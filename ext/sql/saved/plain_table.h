// Writes rows of a saved table as something that any SQLite reads. A few rows become a table. Many become a view, over
// rows that lack the constant columns and have small numbers in the place of long values: a third of the room.
#pragma once

#include "sql/saved/unpacking.h"
#include "sql/saved/writer.h"

struct numbered_value {
    struct value_key {
        uint64_t type;
        union cell cell;
    } key;
    bool is_stored, is_committed;
};

// Set the first three members, and zero the rest.
struct plain_writer {
    struct profile_writer *writer;
    struct saved_file *file;
    int64_t most_bytes;

    sqlite3_stmt *add_value;
    struct pool texts;
    MAP(struct numbered_value) values; // each one's number is its place here
};

// Some rows of a table's first part.
typedef VECTOR(uint64_t) row_choice;

bool plain_writer_open(struct plain_writer *plain);
void plain_writer_close(struct plain_writer *plain);

// With no `choice`, it copies every row. False if the task fails, and if the file would grow past `most_bytes`, in
// which case nothing is left of the attempt.
bool plain_table_write(struct plain_writer *plain, struct saved_table *table, const char *name,
                       const row_choice *choice);
