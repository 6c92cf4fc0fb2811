#include "command/reports.h"

#include "command/annotation.h"
#include "command/output.h"
#include "command/subject.h"
#include "command/terminal.h"
#include "command/views.h"

#include <unistd.h>

const char *find_report(sqlite3 *database, const char *word)
{
    static const char *const perf_names[][2] = {
        {"report", "symbols"}, {"evlist", "events"}, {"buildid-list", "binaries"}, {"lock", "locks"}};
    const char *name = word;
    for (size_t i = 0; i < LENGTH(perf_names); i++)
        if (same_text(word, perf_names[i][0]))
            name = perf_names[i][1];
    char *found AUTO_FREE = query_text(database,
                                       "SELECT name FROM dtprof_tables, (SELECT replace(%Q, '-', '_') AS wanted) "
                                       "WHERE name IN ('report_' || wanted, wanted) ORDER BY kind",
                                       name);
    if (found)
        return format_sql("%s", found);
    if (!access(word, F_OK) && strpbrk(word, "./"))
        fail_as_misused("to read the recording %s, write `dtprof -i %s summary`", word, word);
    LOCAL_QUERY(names, database,
                "SELECT iif(kind = 'report', substr(name, 8), name) FROM dtprof_tables UNION VALUES ('record'), "
                "('report'), ('summary'), ('save'), ('list'), ('flame'), ('heatmap'), ('script'), ('html')");
    const char *suggestion = suggest_names(names, word);
    fail_as_misused("there is no report or table named %s%s", word,
                    *suggestion ? suggestion : "; 'dtprof list' names them");
}

static bool has_column(sqlite3 *database, const char *table, const char *column)
{
    return query_integer(database, "SELECT 1 FROM dtprof_columns WHERE table_name = %Q AND name = %Q", table, column);
}

// The condition that keeps the rows about the user's subject.
static const char *subject_condition(const struct request *request, const char *report)
{
    // A report is about the first of these that it has.
    static const char *const kinds[][2] = {
        {"function", "function"},  {"callee", "called function"},
        {"symbol", "function"},    {"from_symbol", "function"},
        {"addr_from", "function"}, {"owner", "owner"},
        {"type", "type"},          {"comm", "thread"},
        {"caller", "function"},    {"dso", "binary"},
    };
    if (!request->subject)
        return "1";
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        const char *column = kinds[i][0];
        if (!has_column(request->database, report, column))
            continue;
        LOCAL_QUERY(candidates, request->database, "SELECT DISTINCT %s FROM %s", column, report);
        const char *name = starts_with(report, "report_") ? report + strlen("report_") : report;
        word_list names = find_names(candidates, request->subject, format_sql("no %s in `%s`", kinds[i][1], name));
        const char *condition = format_sql("%s IN (%s)", column, quote_names(&names));
        vector_free(&names);
        return condition;
    }
    fail_as_misused("%s takes no subject", report);
}

static void say_if_empty(size_t printed)
{
    if (!printed && terminal_width())
        puts("There are no rows; `dtprof problems` may say why.");
}

static bool shows_column(sqlite3 *database, const char *column)
{
    return query_integer(database, "SELECT 1 FROM pragma_table_info('shown') WHERE name = %Q", column);
}

// There may be no room for the binary's own column.
static void name_functions_after_binaries(sqlite3 *database)
{
    static const char *const pairs[][2] = {
        {"symbol", "dso"}, {"function", "dso"}, {"caller", "caller_dso"}, {"callee", "callee_dso"}};
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (shows_column(database, pairs[i][0]) && shows_column(database, pairs[i][1]))
            query_run(database, "UPDATE shown SET %s = '(in ' || %s || ')' WHERE %s IS NULL", pairs[i][0], pairs[i][1],
                      pairs[i][0]);
}

// Each event gets a part of its own. The rows are kept in the table `shown`, since a view reads them more than once.
static void show_by_event(const struct request *request, const char *sql, const struct terminal_view *view)
{
    sqlite3 *database = request->database;
    query_run(database, "CREATE TEMP TABLE shown AS %s", sql);
    name_functions_after_binaries(database);
    bool has_events = shows_column(database, "event");
    LOCAL_QUERY(events, database, "SELECT %s FROM shown GROUP BY 1 ORDER BY min(rowid)", has_events ? "event" : "NULL");
    size_t parts = 0;
    for (; query_next(events); parts++) {
        if (parts)
            putchar('\n');
        view->print(request, has_events ? format_sql("event IS %Q", column_text(events, 0)) : "1");
    }
    say_if_empty(parts);
}

static bool is_for_a_person(const struct request *request)
{
    return request->format == FORMAT_TEXT && terminal_width();
}

static void show_plainly(const struct request *request, const char *sql, enum rows_origin origin)
{
    LOCAL_QUERY(rows, request->database, "%s LIMIT %lld", sql, request->limit);
    size_t printed = print_rows(request, rows, origin);
    if (is_for_a_person(request))
        say_if_empty(printed);
}

void show_query_as_report(const struct request *request, const char *sql)
{
    if (is_for_a_person(request))
        show_by_event(request, sql, terminal_view_of(""));
    else
        show_plainly(request, sql, ROWS_OF_REPORT);
}

// A type that has no samples still has a layout. False if it has samples, or there is no such type.
static bool show_unsampled_layout(const struct request *request)
{
    LOCAL_QUERY(sampled, request->database, "SELECT DISTINCT type FROM report_layout");
    word_list matches AUTO_FREE = match_names(sampled, request->subject);
    if (matches.count)
        return false;
    const char *name = request->subject;
    const char *members = format_sql("FROM dtprof_type_members WHERE type IN (%Q, 'struct %q', 'class %q', 'union %q')",
                                     name, name, name, name);
    if (!query_integer(request->database, "SELECT 1 %s", members))
        return false;
    fprintf(stderr, "dtprof: %s has no samples\n", printable(name));
    show_plainly(request,
                 format_sql("SELECT type, cacheline, type_offset, field_size, nullif(hole_after, 0) AS hole_after, "
                            "field, field_type %s",
                            members),
                 ROWS_OF_REPORT);
    return true;
}

void show_report(const struct request *request, const char *report)
{
    if (same_text(report, "report_annotate") && (request->subject || is_for_a_person(request))) {
        show_annotation(request);
        return;
    }
    if (same_text(report, "report_layout") && request->subject && show_unsampled_layout(request))
        return;
    const char *condition = subject_condition(request, report);
    const struct terminal_view *view = terminal_view_of(report);
    const char *columns = is_for_a_person(request) ? main_columns_of(report) : NULL;
    const char *sql = format_sql("SELECT %s FROM %s WHERE %s", columns ? columns : "*", report, condition);
    if (!is_for_a_person(request) || !starts_with(report, "report_"))
        show_plainly(request, sql, columns ? ROWS_OF_SELECTION : ROWS_OF_REPORT);
    else if (view->rows)
        show_by_event(request, format_sql("SELECT * FROM (%s) WHERE %s", view->rows, condition), view);
    else
        show_by_event(request, sql, view);
}
