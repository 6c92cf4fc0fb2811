#include "sql/connection.h"

#include "session/saved_profile.h"

#include <stdio.h>
#include <unistd.h>

enum { QUIET_MILLISECONDS = 1000, FIRST_CHECK_MILLISECONDS = 50, MOST_ANNOUNCED = 8 };

void connection_release(void *pointer)
{
    struct connection *connection = pointer;
    if (--connection->references)
        return;
    session_free(&connection->session);
    vector_free(&connection->tables);
    arena_free(&connection->arena);
    free(connection);
}

int connection_add_function(struct connection *connection, const char *name, int arguments,
                            void (*function)(sqlite3_context *, int, sqlite3_value **))
{
    connection->references++;
    return sqlite3_create_function_v2(connection->database, name, arguments, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                      connection, function, NULL, NULL, connection_release);
}

// SQLite 3.40 has no call that tells of an interrupt, and none that runs the host's progress handler, but a statement
// meets both. The handler runs after a number of one statement's steps, so this one takes some thousands, and is kept
// for the length of the call so that they add up.
bool host_wants_to_stop(struct call *call)
{
    static const char probe[] = "WITH t(n) AS (VALUES (0), (1), (2), (3), (4), (5), (6), (7)) "
                                "SELECT count(*) FROM t a, t b, t c, t d";
    int code = SQLITE_OK;
    if (!call->probe)
        code = sqlite3_prepare_v2(call->connection->database, probe, -1, &call->probe, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_step(call->probe);
    sqlite3_reset(call->probe);
    return (code & 0xff) == SQLITE_INTERRUPT;
}

static bool poll_host(struct task *task)
{
    struct call *call = task->owner;
    uint64_t now = monotonic_milliseconds();
    if (!call->busy_since)
        call->busy_since = now;
    if (now - call->busy_since < FIRST_CHECK_MILLISECONDS)
        return false;
    if (now - call->busy_since > QUIET_MILLISECONDS && task->activity && isatty(STDERR_FILENO)) {
        fprintf(stderr, task->progress < 0 ? "\rdtprof: %s\033[K" : "\rdtprof: %s, %.0f%%\033[K", task->activity,
                task->progress * 100);
        call->connection->shows_progress = true;
    }
    return host_wants_to_stop(call);
}

void call_start(struct call *call, struct connection *connection)
{
    call->task.status = TASK_RUNNING;
    call->task.poll = poll_host;
    call->task.owner = call;
    call->task.next_poll = call->busy_since = 0;
    call->connection = connection;
    call->probe = NULL;
}

int call_finish_slowly(struct call *call, struct recording *recording)
{
    struct connection *connection = call->connection;
    if (connection->shows_progress)
        fputs("\r\033[K", stderr);
    connection->shows_progress = false;
    call->busy_since = 0;
    sqlite3_finalize(call->probe);
    call->probe = NULL;
    if (task_ok(&call->task))
        return SQLITE_OK;
    int code = memory_failed() ? SQLITE_NOMEM : call->task.status == TASK_INTERRUPTED ? SQLITE_INTERRUPT : SQLITE_ERROR;
    if (recording)
        recording->is_spoiled = true;
    if (code != SQLITE_ERROR)
        session_spoil(&connection->session);
    if (*memory_failure()->message) {
        snprintf(call->task.message, sizeof call->task.message, "%s", memory_failure()->message);
        code = SQLITE_ERROR;
    }
    memory_clear_failure();
    call->task.status = TASK_RUNNING;
    return code;
}

void call_set_error(const struct call *call, int code, sqlite3_context *context)
{
    if (code == SQLITE_ERROR)
        sqlite3_result_error(context, call->task.message, -1);
    else if (code == SQLITE_NOMEM)
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_error_code(context, code);
}

void announce_problems(const struct connection *connection, struct recording *recording)
{
    // A lack of memory from before is for an outer call to report, and would be cleared below.
    if (!recording->dsos.has_new_problems || recording->is_spoiled || memory_failed())
        return;
    struct rows problems AUTO_FREE = {.row_size = sizeof(struct problem)};
    if (recording->saved)
        rows_append(&problems, recording->saved->warnings.items, recording->saved->warnings.count);
    else
        problems_take_new(recording, &problems);
    recording->dsos.has_new_problems = false;
    memory_clear_failure();
    size_t shown = 0;
    bool is_terminal = problems.count && !connection->is_quiet && isatty(STDERR_FILENO);
    rows_each (const struct problem, problem, &problems) {
        const char *advice = problem->remedy ? problem->remedy : problem->advice;
        sqlite3_log(SQLITE_WARNING, "dtprof: %s: %s: %s", problem->kind, problem->subject, advice);
        if (is_terminal && shown++ < MOST_ANNOUNCED)
            fprintf(stderr, "dtprof: %s: %s: %s\n", problem->kind, problem->subject, advice);
    }
    if (shown > MOST_ANNOUNCED)
        fprintf(stderr, "dtprof: %zu more are in the table `problems`\n", shown - MOST_ANNOUNCED);
}

static void be_quiet(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count, (void)values;
    struct connection *connection = sqlite3_user_data(context);
    connection->is_quiet = true;
}

int quiet_function_register(struct connection *connection)
{
    return connection_add_function(connection, "dtprof_quiet", 0, be_quiet);
}
