#include "sql/address_function.h"

#include "streams/addresses.h"

#include <inttypes.h>

enum { ADDRESS, PID, TIME, RECORDING };

struct naming {
    struct call call;
    struct recording *recording;
    int64_t address, pid, time;
    const char *argument;
    struct text name;
};

static int64_t integer_argument(sqlite3_value **values, int count, int index)
{
    if (index >= count || sqlite3_value_numeric_type(values[index]) != SQLITE_INTEGER)
        return UNKNOWN;
    return sqlite3_value_int64(values[index]);
}

static void name_address(void *context)
{
    struct naming *naming = context;
    struct task *task = &naming->call.task;
    struct session *session = &naming->call.connection->session;
    if (!session->readers)
        session_begin_reading(session);
    naming->recording = session_get(session, naming->argument, task);
    if (!naming->recording)
        return;
    if (naming->recording->saved) {
        task_fail(task, "%s: what symbol_at needs was not saved in this file; open the recording itself",
                  naming->recording->file->path);
        return;
    }
    // With no time, it is what was mapped last.
    uint64_t moment = naming->time == UNKNOWN || !naming->recording->file->is_timed ? INT64_MAX : naming->time;
    struct place place;
    if (!place_of_address(naming->recording, naming->pid, moment, naming->address, &place, task) || !place.symbol)
        return;
    text_add(&naming->name, place.symbol);
    if (place.symbol_offset)
        text_format(&naming->name, "+0x%" PRIx64, place.symbol_offset);
}

static void symbol_at(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct naming naming = {.address = integer_argument(values, count, ADDRESS),
                            .pid = integer_argument(values, count, PID),
                            .time = integer_argument(values, count, TIME)};
    if (count > RECORDING)
        naming.argument = (const char *)sqlite3_value_text(values[RECORDING]);
    if (naming.address == UNKNOWN || (count > RECORDING && !naming.argument))
        return;
    call_start(&naming.call, sqlite3_user_data(context));
    memory_guard(name_address, &naming);
    int code = call_finish(&naming.call, naming.recording);
    if (code != SQLITE_OK)
        call_set_error(&naming.call, code, context);
    else if (naming.name.count)
        sqlite3_result_text(context, text_string(&naming.name), -1, SQLITE_TRANSIENT);
    free(naming.name.items);
    if (naming.recording)
        recording_release(naming.recording);
}

int address_function_register(struct connection *connection)
{
    int code = SQLITE_OK;
    for (int count = ADDRESS + 1; count <= RECORDING + 1 && code == SQLITE_OK; count++)
        code = connection_add_function(connection, "symbol_at", count, symbol_at);
    return code;
}
