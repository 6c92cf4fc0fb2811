// A SQLite connection of our own on one open file. It knows no path, so it takes no locks, and neither makes nor heeds
// a journal beside the file. Nothing that the host has set on its own connection reaches it.
#pragma once

#include "base/task.h"
#include "sql/sqlite.h"

// It must not move while it is open.
struct private_database {
    sqlite3_vfs vfs;
    char vfs_name[32];
    sqlite3 *handle;
    int descriptor;
    bool is_writable;
    int error; // errno of the last read or write that failed
};

// Takes the descriptor. Returns a SQLite code; close it whatever that is.
int database_open(struct private_database *database, int descriptor, bool is_writable);
void database_close(struct private_database *database);

// The cause of a failure, in words. Notes a lack of memory.
const char *database_failure(const struct private_database *database, int code);

// Runs statements, which are made as sqlite3_mprintf does it. Returns a SQLite code.
int database_run(struct private_database *database, const char *format, ...);
// Steps a statement that gives no rows, and resets it.
int statement_run(sqlite3_stmt *statement);
int64_t database_size(const struct private_database *database);

static inline void statement_finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#define LOCAL_STATEMENT(name) sqlite3_stmt *name CLEANUP(statement_finalize) = NULL
