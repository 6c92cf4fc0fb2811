#include "sql/reports.h"

#include "sql/engine/filter.h"
#include "sql/own_queries.h"

#include <ctype.h>

#define VIEW "CREATE TEMP VIEW "

static const char files[] = {
#include "reports.inc" // each file's bytes and a zero
    0};

struct report_scan {
    struct scan scan;
    sqlite3_stmt *statement;
    union cell *cells;
};

static bool fail_report(struct scan *scan, int code)
{
    bool has_run = ((struct report_scan *)scan)->statement;
    if (scan->connection->saving && (code != SQLITE_ERROR || !has_run))
        scan->connection->saving->was_hindered = true;
    return fail_as_query_did(scan->task, code);
}

static size_t token_size(const char *sql)
{
    size_t size = 0;
    if (*sql == '\'')
        return 1 + strcspn(sql + 1, "'") + 1;
    if (starts_with(sql, "--"))
        return strcspn(sql, "\n");
    while (isalnum((unsigned char)sql[size]) || sql[size] == '_')
        size++;
    return size ? size : 1;
}

static bool is_word(const char *token, size_t size, const char *word)
{
    return size == strlen(word) && !sqlite3_strnicmp(token, word, (int)size);
}

static bool names_table(const struct connection *connection, const char *token, size_t size)
{
    size_t prefix = strlen("dtprof_");
    vector_each (table, &connection->tables)
        if (is_word(token, size, (*table)->name) || is_word(token + prefix, size - prefix, (*table)->name))
            return true;
    return false;
}

static void add_with_own_tables(const struct connection *connection, struct text *sql, const char *query,
                                const char *end)
{
    bool expects_table = false;
    for (size_t size; query < end; query += size) {
        size = token_size(query);
        if (expects_table && starts_with(query, "dtprof_") && query[size] != '.' &&
            names_table(connection, query, size))
            text_add(sql, OWN_SCHEMA ".");
        text_append(sql, query, size);
        if (!isspace((unsigned char)*query) && !starts_with(query, "--"))
            expects_table = is_word(query, size, "FROM") || is_word(query, size, "JOIN") || *query == ',';
    }
}

const char *report_query(const struct table *report)
{
    return strstr(report->sql, " AS\n") + strlen(" AS\n");
}

// The caller's constants are appended, for SQLite to push as far down as gives the same rows.
static bool open_report(struct scan *scan)
{
    struct report_scan *report = (struct report_scan *)scan;
    const struct filter_list *list = scan->filters;
    const char *query = report_query(scan->schema->table);
    LOCAL_TEXT(sql);
    text_add(&sql, "SELECT * FROM (");
    add_with_own_tables(scan->connection, &sql, query, strrchr(query, ';'));
    text_add(&sql, "\n) WHERE 1");
    for (const struct filter *filter = list->filters; filter < list->filters + list->count; filter++) {
        char *term = filter->text ? sqlite3_mprintf(" AND \"%w\" = %Q",
                                                    scan->schema->columns.items[filter->term.column].name, filter->text)
                                  : NULL;
        text_add(&sql, term ? term : "");
        sqlite3_free(term);
    }
    if (memory_failed() ||
        !(scan->row = report->cells = memory_zeroed(scan->schema->columns.count, sizeof *report->cells)))
        return false;
    int code = prepare_on(scan->connection, scan->recording, sql.items, &report->statement);
    return code == SQLITE_OK || fail_report(scan, code);
}

static bool next_report_row(struct scan *scan)
{
    struct report_scan *report = (struct report_scan *)scan;
    int code = step_on(scan->connection, scan->recording, report->statement);
    if (code != SQLITE_ROW)
        return code != SQLITE_DONE && fail_report(scan, code);
    for (int i = 0; (size_t)i + 1 < scan->schema->columns.count; i++) {
        enum column_type type = scan->schema->columns.items[i + 1].type;
        // The caller holds the connection's mutex, which each sqlite3_column_ call would take again.
        sqlite3_value *value = sqlite3_column_value(report->statement, i);
        if (sqlite3_value_type(value) == SQLITE_NULL)
            report->cells[i] = null_cell(type);
        else if (type == COLUMN_INTEGER)
            report->cells[i].integer = sqlite3_value_int64(value);
        else if (type == COLUMN_REAL)
            report->cells[i].real = sqlite3_value_double(value);
        else if (!(report->cells[i].text = (const char *)sqlite3_value_text(value)))
            memory_note_failure();
    }
    return true;
}

static void close_report(struct scan *scan)
{
    struct report_scan *report = (struct report_scan *)scan;
    sqlite3_finalize(report->statement);
    free(report->cells);
}

static const char *take_word(struct arena *arena, const char **text, const char *ends)
{
    *text += strspn(*text, " ");
    size_t size = strcspn(*text, ends);
    *text += size;
    return arena_copy_text(arena, *text - size, size);
}

static const struct table *describe_report(struct arena *arena, const char *file)
{
    LOCAL_VECTOR(struct column, columns);
    LOCAL_TEXT(description);
    const char *line = file;
    for (; starts_with(line, "--"); line += strcspn(line, "\n") + 1) {
        if (!starts_with(line, "--   ")) {
            text_append(&description, line + 2, strcspn(line + 2, "\n"));
            continue;
        }
        line += 2;
        struct column column = {.name = take_word(arena, &line, " "), .offset = columns.count * sizeof(union cell)};
        const char *type = take_word(arena, &line, " ");
        column.type = same_text(type, "INTEGER") ? COLUMN_INTEGER : same_text(type, "REAL") ? COLUMN_REAL : COLUMN_TEXT;
        column.description = take_word(arena, &line, "\n");
        (void)vector_push(&columns, column);
    }
    line = strstr(line, VIEW) + strlen(VIEW);
    const char *words = text_string(&description);
    struct table table = {.name = take_word(arena, &line, " "),
                          .description = take_word(arena, &words, ""),
                          .scan_size = sizeof(struct report_scan),
                          .open = open_report,
                          .next = next_report_row,
                          .close = close_report,
                          .has_no_position = true,
                          .sql = file};
    if (vector_push(&columns, (struct column){0}))
        table.groups[0].columns = arena_copy(arena, columns.items, columns.count * sizeof *columns.items);
    return arena_copy(arena, &table, sizeof table);
}

bool reports_describe(struct connection *connection)
{
    for (const char *file = files; *file; file += strlen(file) + 1)
        (void)vector_push(&connection->tables, describe_report(&connection->arena, file));
    return !memory_failed();
}
