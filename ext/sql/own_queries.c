#include "sql/own_queries.h"

int prepare_on(struct connection *connection, struct recording *recording, const char *sql, sqlite3_stmt **statement)
{
    struct recording *outer = connection->session.scoped;
    connection->session.scoped = recording;
    int code = sqlite3_prepare_v2(connection->database, sql, -1, statement, NULL);
    connection->session.scoped = outer;
    return code;
}

int step_on(struct connection *connection, struct recording *recording, sqlite3_stmt *statement)
{
    struct recording *outer = connection->session.scoped;
    connection->session.scoped = recording;
    int code = sqlite3_step(statement);
    connection->session.scoped = outer;
    return code;
}

bool fail_as_query_did(struct task *task, int code)
{
    struct call *call = task->owner;
    task_fail(task, "%s", sqlite3_errmsg(call->connection->database));
    // SQLite reports an interrupt as a plain error if it comes while a table is being connected.
    if ((code & 0xff) == SQLITE_NOMEM)
        memory_note_failure();
    else if ((code & 0xff) == SQLITE_INTERRUPT || host_wants_to_stop(call))
        task->status = TASK_INTERRUPTED;
    return false;
}
