#include "sql/engine/module.h"

#include "sql/engine/cursor.h"

#define PREFIX "dtprof_"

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

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct table_cursor *cursor = cursor_open((struct virtual_table *)base);
    if (!cursor) {
        memory_clear_failure();
        return SQLITE_NOMEM;
    }
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    cursor_close((struct table_cursor *)base);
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

ALWAYS_INLINE bool snapshot_row_passes(const struct table_cursor *cursor)
{
    const struct filter_list *list = &cursor->filters;
    for (const struct filter *filter = list->filters; filter < list->filters + list->count; filter++)
        if (!filter_passes(filter, walk_cell(&cursor->walk, filter->term.column, filter->type)))
            return false;
    return true;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    if (cursor->skipped.next < cursor->skipped.positions.count) {
        cursor->skipped.next++;
        return SQLITE_OK;
    }
    if (!cursor->snapshot) {
        cursor_advance_scan(cursor);
        return finish(cursor);
    }
    do
        cursor->is_at_end = !walk_next(&cursor->walk);
    while (!cursor->is_at_end && !snapshot_row_passes(cursor));
    return SQLITE_OK;
}

static int filter_rows(sqlite3_vtab_cursor *base, int serial, const char *plan, int count, sqlite3_value **arguments)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    cursor_stop(cursor);
    if (cursor->plan.serial != serial)
        plan_parse(&cursor->plan, &cursor->table->schema, serial, plan);
    bool has_argument = count && !cursor->plan.arguments[0].column;
    if (has_argument && sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return SQLITE_OK;
    const char *argument = has_argument ? (const char *)sqlite3_value_text(arguments[0]) : NULL;
    if (has_argument && !argument)
        return SQLITE_NOMEM;
    cursor_start(cursor, argument, arguments);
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

ALWAYS_INLINE void give_cell(sqlite3_context *context, union cell cell, enum column_type type)
{
    if (cell_is_null(cell, type))
        sqlite3_result_null(context);
    else if (type == COLUMN_INTEGER)
        sqlite3_result_int64(context, cell.integer);
    else if (type == COLUMN_TEXT)
        sqlite3_result_text(context, cell.text, -1, SQLITE_TRANSIENT);
    else if (type == COLUMN_REAL)
        sqlite3_result_double(context, cell.real);
    else
        sqlite3_result_blob64(context, cell.blob->data, cell.blob->size, SQLITE_TRANSIENT);
}

static __attribute__((noinline)) int read_scanned_column(struct table_cursor *cursor, sqlite3_context *context,
                                                         int index)
{
    const struct bound_column *column = &cursor->scan->schema->columns.items[index];
    struct cell_reading reading = {column, cursor->scan, null_cell(column->type)};
    if (column->get || column->locate)
        memory_guard(work_out_cell, &reading);
    else
        work_out_cell(&reading);
    int code = call_finish(&cursor->call, cursor->recording);
    if (code == SQLITE_OK)
        give_cell(context, reading.cell, column->type);
    else
        call_set_error(&cursor->call, code, context);
    return code;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    if (index && !cursor->snapshot)
        return read_scanned_column(cursor, context, index);
    enum column_type type = cursor->table->schema.columns.items[index].type;
    give_cell(context, index ? walk_cell(&cursor->walk, index, type) : text_cell(cursor->argument), type);
    return SQLITE_OK;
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
        reading.cell = cursor->walk.cells[SLOT_IN_ROW][0];
    else if (cursor->is_skipping)
        reading.cell = integer_cell((int64_t)cursor->skipped.positions.items[cursor->skipped.next - 1]);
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
