#include "sql/saved/plain_views.h"

#include "sql/reports.h"
#include "sql/tables/shared_columns.h"

// One that joins is left out, since another SQLite might plan that badly over views.
static bool add_report_query(const struct connection *connection, const char *name, struct text *sql)
{
    vector_each (table, &connection->tables) {
        if (!(*table)->sql || !same_text((*table)->name, name))
            continue;
        const char *query = report_query(*table), *end = strrchr(query, ';');
        for (const char *prefix = strstr(query, "dtprof_"); prefix && prefix < end; prefix = strstr(query, "dtprof_")) {
            text_append(sql, query, prefix - query);
            query = prefix + strlen("dtprof_");
        }
        text_append(sql, query, end - query);
    }
    return sql->count && !strcasestr(sql->items, "JOIN");
}

static bool is_sum(const char *name)
{
    const struct column *measure = measure_columns;
    while (measure->name && !same_text(measure->name, name))
        measure++;
    return measure->name;
}

static void add_sums_query(const struct saved_table *table, const char *source, struct text *sql)
{
    LOCAL_TEXT(keys);
    vector_each (column, &table->columns) {
        if (same_text(column->name, GUIDE_ROW))
            continue;
        text_add(sql, sql->count ? ", " : "SELECT ");
        if (is_sum(column->name)) {
            text_format(sql, "sum(%s) AS %s", column->name, column->name);
        } else {
            text_add(sql, column->name);
            text_format(&keys, "%s%s", keys.count ? ", " : "", column->name);
        }
    }
    text_format(sql, " FROM %s GROUP BY %s ORDER BY %s", source, text_string(&keys), text_string(&keys));
}

static bool is_same_cell(sqlite3_stmt *query, int index, union cell cell, enum column_type type)
{
    static const int sqlite_types[] = {SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT, SQLITE_BLOB};
    if (cell_is_null(cell, type))
        return sqlite3_column_type(query, index) == SQLITE_NULL;
    if (sqlite3_column_type(query, index) != sqlite_types[type])
        return false;
    switch (type) {
    case COLUMN_INTEGER: return sqlite3_column_int64(query, index) == cell.integer;
    case COLUMN_REAL: return sqlite3_column_double(query, index) == cell.real;
    case COLUMN_TEXT: return same_text((const char *)sqlite3_column_text(query, index), cell.text);
    default: return false;
    }
}

static bool gives_rows_of(sqlite3_stmt *query, const struct sheet *sheet)
{
    if ((size_t)sqlite3_column_count(query) != sheet->columns.count)
        return false;
    for (size_t row = 0; row < sheet->rows; row++) {
        if (sqlite3_step(query) != SQLITE_ROW)
            return false;
        int index = 0;
        vector_each (column, &sheet->columns)
            if (!is_same_cell(query, index++, sheet_cell(sheet, column, row), column->saved->type))
                return false;
    }
    return sqlite3_step(query) == SQLITE_DONE;
}

static int wants_to_stop(void *task)
{
    return !task_continues(task, "saving plain copies", -1);
}

static bool gives_table(struct plain_writer *plain, const char *sql, struct saved_table *table)
{
    sqlite3 *database = plain->writer->database.handle;
    LOCAL_STATEMENT(query);
    if (sqlite3_prepare_v2(database, sql, -1, &query, NULL) != SQLITE_OK)
        return false;
    struct unpacked_part *part = unpacked_part_get(plain->file, table, 0);
    struct sheet sheet CLEANUP(sheet_free) = {0};
    sqlite3_progress_handler(database, 10000, wants_to_stop, plain->writer->task);
    bool is_same = part && sheet_open(&sheet, part, NULL, plain->writer->task) && gives_rows_of(query, &sheet);
    sqlite3_progress_handler(database, 0, NULL, NULL);
    unpacked_part_release(part);
    return is_same;
}

// As it has if the host loads it into every connection. A view that needs it would then pass for a plain one.
static bool has_dtprof(struct private_database *database)
{
    return database_run(database, "SELECT dtprof_version()") == SQLITE_OK;
}

bool plain_view_write(struct plain_writer *plain, struct saved_table *table)
{
    struct profile_writer *writer = plain->writer;
    if (table->rows <= MOST_ROWS_IN_FULL || table->parts.count != 1 || has_dtprof(&writer->database))
        return false;
    LOCAL_TEXT(sql);
    static const char *const coarser_counts[] = {"place_counts", "line_counts", "symbol_counts", "symbol_totals"};
    if (equals_one_of(table->name, coarser_counts))
        add_sums_query(table, "sample_counts", &sql);
    else if (!add_report_query(writer->connection, table->name, &sql))
        return false;
    return task_ok(writer->task) && gives_table(plain, sql.items, table) &&
           writer_check(writer, database_run(&writer->database, "CREATE VIEW \"%w\" AS %s", table->name, sql.items));
}

// Plain SQL has no way to raise an error but to misuse a function, and this one quotes its argument.
bool plain_refusal_write(struct plain_writer *plain, const struct saved_table *table)
{
    const char *reason = table->note;
    if (saved_table_has_rows(table))
        reason = "it is too large for a plain copy: load dtprof, or save the recording with plain=1";
    LOCAL_TEXT(columns);
    vector_each (known, &plain->writer->connection->tables) {
        struct schema schema CLEANUP(schema_free) = {0};
        if (same_text((*known)->name, table->name) && schema_build(&schema, *known))
            for (size_t i = 1; i < schema.columns.count; i++)
                text_format(&columns, "%sNULL \"%s\"", i > 1 ? ", " : "", schema.columns.items[i].name);
    }
    static const char create[] = "CREATE VIEW \"%w\" AS SELECT %s WHERE json_extract('{}', '%q has no rows here; %q')";
    return task_ok(plain->writer->task) &&
           writer_check(plain->writer, database_run(&plain->writer->database, create, table->name, columns.items,
                                                    table->name, reason));
}
