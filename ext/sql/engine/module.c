#include "sql/engine/module.h"

#include "sql/engine/snapshot.h"
#include "sql/saved/saved_scan.h"

#define PREFIX "dtprof_"

// What a plan has done to one recording in the running statements. A correlated subquery opens a new cursor each
// time, so this is kept with the table.
struct plan_history {
    int serial;
    struct recording *recording;
    struct snapshot *snapshot;
};

struct virtual_table {
    sqlite3_vtab base;
    struct connection *connection;
    struct schema schema;
    struct saved_view saved;
    unsigned cursors, next_history;
    struct plan_history histories[16];
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    struct virtual_table *table;
    struct plan plan;
    struct filter_list filters;
    struct recording *recording;
    char *argument;
    bool is_scanning, is_at_end;
    struct scan *scan;
    struct snapshot *snapshot;
    size_t next, end;
    const union cell *row;
    struct call call;
};

static const struct table *table_named(const struct connection *connection, const char *name)
{
    vector_each (table, &connection->tables)
        if (!sqlite3_stricmp(name, (*table)->name) || (!sqlite3_strnicmp(name, PREFIX, (int)strlen(PREFIX)) &&
                                                       !sqlite3_stricmp(name + strlen(PREFIX), (*table)->name)))
            return *table;
    return NULL;
}

static int disconnect(sqlite3_vtab *base)
{
    struct virtual_table *table = (struct virtual_table *)base;
    schema_free(&table->schema);
    schema_free(&table->saved.schema);
    free(table);
    return SQLITE_OK;
}

static int connect_table(sqlite3 *database, void *connection, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **error)
{
    (void)count;
    struct virtual_table *table = memory_zeroed(1, sizeof *table);
    LOCAL_TEXT(declaration);
    if (table && schema_build(&table->schema, table_named(connection, arguments[0])))
        vector_each (column, &table->schema.columns)
            text_format(&declaration, declaration.count ? ", \"%s\" %s" : "CREATE TABLE x(%s %s HIDDEN", column->name,
                        column_type_name(column->type));
    text_add(&declaration, ")");
    int code = memory_failed() || !table ? SQLITE_NOMEM : sqlite3_declare_vtab(database, declaration.items);
    memory_clear_failure();
    if (code != SQLITE_OK) {
        if (table)
            disconnect(&table->base);
        *error = sqlite3_mprintf("%s", code == SQLITE_NOMEM ? sqlite3_errstr(code) : sqlite3_errmsg(database));
        return code;
    }
    sqlite3_vtab_config(database, SQLITE_VTAB_DIRECTONLY);
    table->connection = connection;
    *result = &table->base;
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    struct virtual_table *table = (struct virtual_table *)base;
    return plan_choose(table->connection, &table->schema, info);
}

static size_t scan_size(const struct table *table)
{
    return table->scan_size > sizeof(struct saved_scan) ? table->scan_size : sizeof(struct saved_scan);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct virtual_table *table = (struct virtual_table *)base;
    struct table_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    if (!cursor || !(cursor->scan = memory_zeroed(1, scan_size(table->schema.table)))) {
        free(cursor);
        memory_clear_failure();
        return SQLITE_NOMEM;
    }
    cursor->table = table;
    cursor->plan.serial = -1;
    call_start(&cursor->call, table->connection);
    table->cursors++;
    struct session *session = &table->connection->session;
    if (!session->scoped)
        session_begin_reading(session);
    session->readers++;
    *result = &cursor->base;
    return SQLITE_OK;
}

static void end_scan(struct table_cursor *cursor)
{
    if (!cursor->is_scanning)
        return;
    const struct table *table = cursor->scan->schema->table;
    if (table->close)
        table->close(cursor->scan);
    free(cursor->scan->text.items);
    memset(cursor->scan, 0, scan_size(table));
    cursor->is_scanning = false;
}

static void forget_history(struct plan_history *history)
{
    snapshot_release(history->snapshot);
    recording_release(history->recording);
    *history = (struct plan_history){0};
}

static void leave_recording(struct table_cursor *cursor)
{
    if (cursor->recording)
        announce_problems(cursor->table->connection, cursor->recording);
    recording_release(cursor->recording);
    cursor->recording = NULL;
    free(cursor->argument);
    cursor->argument = NULL;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    struct virtual_table *table = cursor->table;
    end_scan(cursor);
    snapshot_release(cursor->snapshot);
    filter_list_clear(&cursor->filters);
    leave_recording(cursor);
    table->connection->session.readers--;
    if (!--table->cursors)
        for (size_t i = 0; i < LENGTH(table->histories); i++)
            forget_history(&table->histories[i]);
    free(cursor->scan);
    free(cursor);
    return SQLITE_OK;
}

static int finish(struct table_cursor *cursor)
{
    // A report builds nothing itself, so its failure spoils nothing.
    int code = call_finish(&cursor->call, cursor->table->schema.table->sql ? NULL : cursor->recording);
    if (code == SQLITE_OK)
        return code;
    cursor->is_at_end = true;
    if (code == SQLITE_ERROR) {
        sqlite3_free(cursor->table->base.zErrMsg);
        cursor->table->base.zErrMsg = sqlite3_mprintf("%s", cursor->call.task.message);
    }
    return code;
}

static bool snapshot_row_passes(const struct table_cursor *cursor)
{
    for (const struct filter *filter = cursor->filters.filters;
         filter < cursor->filters.filters + cursor->filters.count; filter++)
        if (!filter_passes(filter, cursor->row[cursor->snapshot->slots[filter->term.column]]))
            return false;
    return true;
}

static bool is_spoiled(struct table_cursor *cursor)
{
    return cursor->recording && cursor->recording->is_spoiled &&
           !task_fail(&cursor->call.task, "%s: another statement that was reading it failed; run this one again",
                      cursor->recording->file->path);
}

// All that a table does runs under a memory_guard, since it may call libdw.
static void advance_scan(void *context)
{
    struct table_cursor *cursor = context;
    cursor->is_at_end = !cursor->is_scanning || is_spoiled(cursor) || !scan_next_passing(cursor->scan);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    if (!cursor->snapshot) {
        memory_guard(advance_scan, cursor);
        return finish(cursor);
    }
    while (!(cursor->is_at_end = cursor->next >= cursor->end)) {
        enum { AHEAD = 8 };
        if (cursor->next + AHEAD < cursor->end)
            __builtin_prefetch(snapshot_row(cursor->snapshot, cursor->next + AHEAD) + cursor->snapshot->width - 1);
        cursor->row = snapshot_row(cursor->snapshot, cursor->next++);
        if (snapshot_row_passes(cursor))
            break;
    }
    return SQLITE_OK;
}

static bool enter_recording(struct table_cursor *cursor, const char *argument)
{
    if (cursor->recording && !cursor->recording->is_spoiled &&
        (argument ? same_text(argument, cursor->argument) : !cursor->argument))
        return true;
    leave_recording(cursor);
    struct saving_watch *saving = cursor->table->connection->saving;
    const struct table *table = cursor->table->schema.table;
    if (saving && (argument || table->is_never_saved || table->needs_no_recording)) {
        saving->reads_others = true;
        return false;
    }
    if (argument && !(cursor->argument = memory_copy_text(argument)))
        return false;
    return table->needs_no_recording ||
           (cursor->recording = session_get(&cursor->table->connection->session, argument, &cursor->call.task));
}

static bool start_scan(struct table_cursor *cursor, sqlite3_value **arguments, bool constants_only)
{
    const struct schema *schema = &cursor->table->schema;
    struct scan *scan = cursor->scan;
    if (saved_table_serves(cursor->recording, schema, &cursor->plan))
        schema = saved_view_schema(&cursor->table->saved, schema);
    if (!schema || !filter_list_read(&cursor->filters, &cursor->plan, schema, arguments, constants_only))
        return false;
    *scan = (struct scan){cursor->recording,     &cursor->call.task,         cursor->table->connection, schema,
                          .plan = &cursor->plan, .filters = &cursor->filters};
    cursor->is_scanning = true;
    if (cursor->filters.rejects_all)
        return true;
    if (schema->table->source && !(scan->rows = recording_rows(scan->recording, schema->table->source, scan->task)))
        return false;
    return !schema->table->open || schema->table->open(scan);
}

static struct plan_history *find_history(const struct table_cursor *cursor)
{
    struct virtual_table *table = cursor->table;
    for (size_t i = 0; i < LENGTH(table->histories); i++)
        if (table->histories[i].serial == cursor->plan.serial)
            return &table->histories[i];
    return NULL;
}

// `history` is the plan's with another recording, or NULL.
static void remember_first_run(const struct table_cursor *cursor, struct plan_history *history)
{
    struct virtual_table *table = cursor->table;
    if (!history)
        history = &table->histories[table->next_history++ % LENGTH(table->histories)];
    forget_history(history);
    *history = (struct plan_history){cursor->plan.serial, cursor->recording, NULL};
    if (cursor->recording)
        cursor->recording->references++;
}

static struct snapshot *take_snapshot(struct table_cursor *cursor, sqlite3_value **arguments, bool constants_only)
{
    if (!start_scan(cursor, arguments, constants_only))
        return NULL;
    struct snapshot *snapshot = snapshot_take(cursor->scan, &cursor->plan);
    end_scan(cursor);
    filter_list_clear(&cursor->filters);
    return snapshot;
}

static bool start_first_run(struct table_cursor *cursor, sqlite3_value **arguments)
{
    if (!cursor->plan.order_count)
        return start_scan(cursor, arguments, false);
    cursor->snapshot = take_snapshot(cursor, arguments, false);
    if (cursor->snapshot)
        snapshot_find(cursor->snapshot, &cursor->filters, &cursor->next, &cursor->end);
    return cursor->snapshot;
}

// The snapshot has every row that the constants allow, so that it serves whatever the keys are.
static bool start_repeated_run(struct table_cursor *cursor, struct plan_history *history, sqlite3_value **arguments)
{
    if (!history->snapshot)
        history->snapshot = take_snapshot(cursor, arguments, true);
    if (!history->snapshot)
        return false;
    cursor->snapshot = history->snapshot;
    cursor->snapshot->references++;
    filter_list_clear(&cursor->filters);
    if (!filter_list_read(&cursor->filters, &cursor->plan, &cursor->table->schema, arguments, false))
        return false;
    snapshot_find(cursor->snapshot, &cursor->filters, &cursor->next, &cursor->end);
    return true;
}

// A plan streams the first time. If it runs again it is the inner side of a join, and worth a snapshot.
static bool choose_rows(struct table_cursor *cursor, sqlite3_value **arguments)
{
    const struct plan *plan = &cursor->plan;
    const struct schema *schema = &cursor->table->schema;
    bool seeks = plan->seeks;
    if (saved_table_serves(cursor->recording, schema, plan))
        seeks = saved_table_seeks(cursor->recording, schema, plan);
    bool gains_by_repeats = !seeks && (plan->has_keys || schema->table->sql);
    if (gains_by_repeats) {
        struct plan_history *history = find_history(cursor);
        if (history && history->recording == cursor->recording)
            return start_repeated_run(cursor, history, arguments);
        remember_first_run(cursor, history);
    }
    return start_first_run(cursor, arguments);
}

struct starting {
    struct table_cursor *cursor;
    const char *recording;
    sqlite3_value **arguments;
    bool is_started;
};

static void start_rows(void *context)
{
    struct starting *starting = context;
    starting->is_started =
        enter_recording(starting->cursor, starting->recording) && choose_rows(starting->cursor, starting->arguments);
}

static int filter_rows(sqlite3_vtab_cursor *base, int serial, const char *plan, int count, sqlite3_value **arguments)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    end_scan(cursor);
    snapshot_release(cursor->snapshot);
    cursor->snapshot = NULL;
    cursor->is_at_end = true;
    if (cursor->plan.serial != serial)
        plan_parse(&cursor->plan, &cursor->table->schema, serial, plan);
    bool has_argument = count && !cursor->plan.arguments[0].column;
    if (has_argument && sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return SQLITE_OK;
    const char *argument = has_argument ? (const char *)sqlite3_value_text(arguments[0]) : NULL;
    if (has_argument && !argument)
        return SQLITE_NOMEM;
    struct starting starting = {cursor, argument, arguments, false};
    memory_guard(start_rows, &starting);
    if (!starting.is_started && task_ok(&cursor->call.task))
        task_fail(&cursor->call.task, "%s could not be read; run the query again", cursor->table->schema.table->name);
    int code = finish(cursor);
    return code == SQLITE_OK ? next_row(base) : code;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((struct table_cursor *)base)->is_at_end;
}

struct cell_reading {
    const struct bound_column *column;
    struct scan *scan;
    union cell cell;
};

static void work_out_cell(void *context)
{
    struct cell_reading *reading = context;
    reading->cell = column_read(reading->column, reading->scan);
}

static union cell read_cell(struct table_cursor *cursor, int index)
{
    const struct bound_column *column = &cursor->table->schema.columns.items[index];
    if (!index)
        return text_cell(cursor->argument);
    if (cursor->snapshot)
        return cursor->snapshot->slots[index] ? cursor->row[cursor->snapshot->slots[index]] : null_cell(column->type);
    column = &cursor->scan->schema->columns.items[index];
    if (!column->get && !column->locate)
        return column_read(column, cursor->scan);
    struct cell_reading reading = {column, cursor->scan, null_cell(column->type)};
    memory_guard(work_out_cell, &reading);
    return reading.cell;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    const struct bound_column *column = &cursor->table->schema.columns.items[index];
    union cell cell = read_cell(cursor, index);
    int code = cursor->snapshot ? SQLITE_OK : call_finish(&cursor->call, cursor->recording);
    if (code != SQLITE_OK)
        call_set_error(&cursor->call, code, context);
    else if (cell_is_null(cell, column->type))
        sqlite3_result_null(context);
    else if (column->type == COLUMN_INTEGER)
        sqlite3_result_int64(context, cell.integer);
    else if (column->type == COLUMN_TEXT)
        sqlite3_result_text(context, cell.text, -1, SQLITE_TRANSIENT);
    else if (column->type == COLUMN_REAL)
        sqlite3_result_double(context, cell.real);
    else
        sqlite3_result_blob64(context, cell.blob->data, cell.blob->size, SQLITE_TRANSIENT);
    return code;
}

static void work_out_position(void *context)
{
    struct cell_reading *reading = context;
    reading->cell = integer_cell((int64_t)scan_identify_row(reading->scan));
}

// SQLite merges the branches of an OR by rowid, so it depends on neither the plan nor anything but the recording.
static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    struct cell_reading reading = {.scan = cursor->scan};
    if (cursor->snapshot)
        reading.cell = cursor->row[0];
    else
        memory_guard(work_out_position, &reading);
    *rowid = (int64_t)((uint64_t)reading.cell.integer + hash_text(cursor->argument, 0));
    return finish(cursor);
}

// With no xCreate, a table cannot be stored in a database, from where it would reopen its file unasked.
static const sqlite3_module module = {.xConnect = connect_table,
                                      .xBestIndex = best_index,
                                      .xDisconnect = disconnect,
                                      .xOpen = open_cursor,
                                      .xClose = close_cursor,
                                      .xFilter = filter_rows,
                                      .xNext = next_row,
                                      .xEof = is_at_end,
                                      .xColumn = read_column,
                                      .xRowid = read_rowid};

int module_register(struct connection *connection, const struct table *table)
{
    char prefixed[128];
    sqlite3_snprintf(sizeof prefixed, prefixed, PREFIX "%s", table->name);
    int code = SQLITE_OK;
    for (int is_prefixed = 0; is_prefixed <= !starts_with(table->name, PREFIX) && code == SQLITE_OK; is_prefixed++) {
        connection->references++;
        code = sqlite3_create_module_v2(connection->database, is_prefixed ? prefixed : table->name, &module, connection,
                                        connection_release);
    }
    return code;
}
