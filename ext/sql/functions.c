#include "sql/functions.h"

#include "base/short_name.h"
#include "sql/pictures/svg.h"

// NULL is spelled out, so that it fails like any other wrong path or option.
static const char **read_texts(sqlite3_value **values, int count)
{
    const char **texts = memory_zeroed(count, sizeof *texts);
    for (int i = 0; texts && i < count; i++)
        texts[i] = sqlite3_value_text(values[i]) ? (const char *)sqlite3_value_text(values[i]) : "NULL";
    return texts;
}

static void open_recording(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct connection *connection = sqlite3_user_data(context);
    struct call call;
    call_start(&call, connection);
    const char **texts AUTO_FREE = read_texts(values, count);
    struct recording *recording = NULL;
    LOCAL_TEXT(summary);
    if (!count)
        task_fail(&call.task, "dtprof_open needs the path of a recording");
    else if (texts)
        recording = session_open(&connection->session, texts[0], texts + 1, count - 1, &call.task);
    if (recording)
        recording_summarize(recording, &summary);
    int code = call_finish(&call, recording);
    if (code == SQLITE_OK)
        sqlite3_result_text(context, text_string(&summary), -1, SQLITE_TRANSIENT);
    else
        call_set_error(&call, code, context);
}

static void set_defaults(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct connection *connection = sqlite3_user_data(context);
    struct call call;
    call_start(&call, connection);
    const char **texts AUTO_FREE = read_texts(values, count);
    if (texts)
        session_set_defaults(&connection->session, texts, count, &call.task);
    int code = call_finish(&call, NULL);
    if (code != SQLITE_OK)
        call_set_error(&call, code, context);
}

static void lock(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count, (void)values;
    ((struct connection *)sqlite3_user_data(context))->session.is_locked = true;
}

static void version(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count, (void)values;
    sqlite3_result_text(context, DTPROF_VERSION, -1, SQLITE_STATIC);
}

static void hex_address(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    char text[sizeof "0x" + 16];
    if (sqlite3_value_numeric_type(values[0]) == SQLITE_INTEGER)
        sqlite3_result_text(context, sqlite3_snprintf(sizeof text, text, "0x%llx", sqlite3_value_int64(values[0])), -1,
                            SQLITE_TRANSIENT);
}

// The name that a function had before the compiler split or specialised it: `f.isra.0` and `f.cold` are `f`.
static void base_symbol(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    static const char *const suffixes[] = {".isra", ".constprop",  ".part",   ".cold",       ".lto_priv",
                                           ".llvm", ".localalias", ".__uniq", ".specialized"};
    const char *name = (const char *)sqlite3_value_text(values[0]);
    size_t size = name ? strlen(name) : 0;
    for (size_t i = 0; name && i < LENGTH(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]), *after = suffix ? suffix + strlen(suffixes[i]) : NULL;
        if (suffix && (!*after || *after == '.') && (size_t)(suffix - name) < size)
            size = suffix - name;
    }
    sqlite3_result_text(context, name, (int)size, SQLITE_TRANSIENT);
}

static void shorten(sqlite3_context *context, int count, sqlite3_value **values)
{
    enum { USUAL_WIDTH = 80 };
    const char *name = (const char *)sqlite3_value_text(values[0]);
    if (!name)
        return;
    sqlite3_int64 width = count > 1 ? sqlite3_value_int64(values[1]) : USUAL_WIDTH;
    LOCAL_TEXT(shortened);
    short_name(name, width > 0 ? (size_t)width : 0, &shortened);
    if (memory_failed())
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_text(context, text_string(&shortened), -1, SQLITE_TRANSIENT);
    memory_clear_failure();
}

static void raise_error(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *message = (const char *)sqlite3_value_text(values[0]);
    if (!message)
        return;
    // What a report lacks may only have been filtered out.
    const struct recording *recording = ((struct connection *)sqlite3_user_data(context))->session.scoped;
    char *qualified = NULL;
    if (recording && recording->selection->is_set && starts_with(message, "the recording "))
        qualified = sqlite3_mprintf("under the filters %s, %s", recording->selection->description, message);
    sqlite3_result_error(context, qualified ? qualified : message, -1);
    sqlite3_free(qualified);
}

int functions_register(struct connection *connection)
{
    enum { PURE = SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS };
    // dtprof_version comes last, since it is the sign that the extension is loaded.
    static const struct {
        const char *name;
        int arguments, flags;
        void (*function)(sqlite3_context *, int, sqlite3_value **);
        void (*finish)(sqlite3_context *); // of an aggregate
    } functions[] = {
        {"dtprof_open", -1, SQLITE_DIRECTONLY, open_recording},
        {"dtprof_defaults", -1, SQLITE_DIRECTONLY, set_defaults},
        {"dtprof_lock", 0, SQLITE_DIRECTONLY, lock},
        {"dtprof_error", 1, SQLITE_INNOCUOUS, raise_error},
        {"hex_address", 1, PURE, hex_address},
        {"base_symbol", 1, PURE, base_symbol},
        {"short_name", 1, PURE, shorten},
        {"short_name", 2, PURE, shorten},
        {"flame_graph", 2, PURE, flame_graph_step, flame_graph_finish},
        {"flame_graph", 3, PURE, flame_graph_step, flame_graph_finish},
        {"flame_graph", 4, PURE, flame_graph_step, flame_graph_finish},
        {"layout_svg", 7, PURE, layout_picture_step, layout_picture_finish},
        {"dtprof_version", 0, PURE, version},
    };
    int code = SQLITE_OK;
    for (size_t i = 0; i < LENGTH(functions) && code == SQLITE_OK; i++) {
        connection->references++;
        code = sqlite3_create_function_v2(
            connection->database, functions[i].name, functions[i].arguments, SQLITE_UTF8 | functions[i].flags,
            connection, functions[i].finish ? NULL : functions[i].function,
            functions[i].finish ? functions[i].function : NULL, functions[i].finish, connection_release);
    }
    return code;
}
