// Writes tables into the blobs and the directory of a new saved profile. Rows come from queries on the host's
// connection, so they are what the user would see there, and the host's authorizer has its say.
#pragma once

#include "sql/connection.h"
#include "sql/engine/schema.h"
#include "sql/saved/packing.h"
#include "sql/saved/profile.h"

enum { GUIDANCES = 5 };

struct profile_writer {
    struct connection *connection;
    struct recording *recording;
    struct task *task;
    const char *path;
    struct private_database database;
    struct text directory;
    int64_t last_blob;
    struct gathered_part guides[GUIDANCES]; // kept for the tables that they guide

    // Of the table that is being written.
    struct schema schema;
    struct gathered_part part;
    const struct guidance *guidance; // NULL if it has no guide
    struct text parts;               // its lines of the directory
};

// Takes the descriptor. Set the first four members first; close it whatever happens.
bool writer_open(struct profile_writer *writer, int descriptor);
// Writes the directory. The blobs can then be read.
bool writer_finish(struct profile_writer *writer);
void writer_close(struct profile_writer *writer);
// Fails the task for a SQLite code from the new file, unless that is SQLITE_OK.
bool writer_check(struct profile_writer *writer, int code);

// `SELECT * FROM` the table that is being written, and with `key`, `WHERE key = ?`. A failure is the task's.
sqlite3_stmt *writer_prepare(struct profile_writer *writer, const char *key);
// False at the end, and if the task fails.
bool writer_step(struct profile_writer *writer, sqlite3_stmt *query);

// Whether other tables pack smaller if this one is written before them.
bool writer_wants_early(const struct table *table);
bool writer_begin_table(struct profile_writer *writer, const struct table *table);
bool writer_add_row(struct profile_writer *writer, sqlite3_stmt *query);
// Only a table that is whole or in part keeps its rows.
bool writer_end_table(struct profile_writer *writer, enum saved_state state, const char *note);
// Adds a line to the directory. Its fields end with NULL.
void writer_add_line(struct profile_writer *writer, const char *kind, ...) __attribute__((sentinel));
