// Queries that the extension runs for itself, on the host's connection.
#pragma once

#include "sql/connection.h"

// A stored table or view would hide one of ours that has its name. SQLite finds ours in any schema, so they are looked
// for in one that does not exist.
#define OWN_SCHEMA "\"dtprof's own\""

// In these, a table that is given no recording reads `recording`. They return what SQLite does.
int prepare_on(struct connection *connection, struct recording *recording, const char *sql, sqlite3_stmt **statement);
int step_on(struct connection *connection, struct recording *recording, sqlite3_stmt *statement);

// Passes a query's failure on to the task of a `struct call`. Returns false.
bool fail_as_query_did(struct task *task, int code);
