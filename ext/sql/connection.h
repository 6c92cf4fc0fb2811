// What the extension keeps for one connection, and how a call from SQLite begins and ends.
#pragma once

#include "session/session.h"
#include "sql/sqlite.h"
#include "sql/table.h"

// What dtprof_save needs to know of the query that it is running.
struct saving_watch {
    bool reads_others; // it asked for another recording, and was refused
    bool was_hindered; // it failed for a reason that is not in the recording
};

struct connection {
    sqlite3 *database;
    unsigned references;
    struct session session;
    VECTOR(const struct table *) tables;
    struct arena arena;
    struct saving_watch *saving; // NULL unless dtprof_save is running
    int plans;
    bool shows_progress, is_quiet;
};

void connection_release(void *pointer);
// Adds a SQL function that a stored view or trigger cannot call. Its user data is the connection.
int connection_add_function(struct connection *connection, const char *name, int arguments,
                            void (*function)(sqlite3_context *, int, sqlite3_value **));

// A task that notices sqlite3_interrupt and the progress handler, and shows its progress on a terminal.
struct call {
    struct task task;
    struct connection *connection;
    uint64_t busy_since;
    sqlite3_stmt *probe;
};

void call_start(struct call *call, struct connection *connection);
bool host_wants_to_stop(struct call *call);
// The SQLite result code of the work so far; the call can then be used again. On SQLITE_ERROR, the message is the
// task's. `recording`, which may be NULL, is what was being read.
int call_finish_slowly(struct call *call, struct recording *recording);

static inline int call_finish(struct call *call, struct recording *recording)
{
    return call->busy_since || !task_ok(&call->task) ? call_finish_slowly(call, recording) : SQLITE_OK;
}

// Makes a failed call the result of a function or a column.
void call_set_error(const struct call *call, int code, sqlite3_context *context);
// Tells of problems that are new: on a terminal, and in SQLite's log.
void announce_problems(const struct connection *connection, struct recording *recording);
// Adds dtprof_quiet(), after which they go only to the log.
int quiet_function_register(struct connection *connection);
