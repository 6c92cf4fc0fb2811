#include "command/summary.h"

#include "command/output.h"
#include "command/shortening.h"
#include "command/terminal.h"

const struct summary_section summary_sections[] = {
    {"Hot functions",
     "SELECT percent, samples, coalesce(symbol, '(no symbol)') AS symbol, dso FROM report_symbols\n"
     "WHERE event = %Q LIMIT %lld",
     "none"},
    {"Hot fields",
     "SELECT percent, samples, type, field FROM report_fields\n"
     "WHERE event = %Q AND type IS NOT NULL LIMIT %lld",
     "no sample has a type; `dtprof types` says why"},
    {"Hot owners",
     "SELECT percent, samples, owner, owner_function FROM report_owners\n"
     "WHERE event = %Q AND owner IS NOT NULL LIMIT %lld",
     "no sample has an owner; `dtprof owners` says why"},
    {0},
};

// Skid touches every sample of a timer, but is allowed for.
const char summary_problems_sql[] =
    "SELECT kind, subject, count(*) - 1 AS others, sum(count) AS count, advice, max(count)\n"
    "FROM problems GROUP BY kind ORDER BY kind = 'skid', sum(count) DESC, kind";

const char *busiest_event(sqlite3 *database)
{
    char *event AUTO_FREE =
        query_text(database, "SELECT event FROM dtprof_symbol_counts GROUP BY 1 ORDER BY sum(samples) DESC, 1");
    return event ? format_sql("%s", event) : NULL;
}

static void print_totals(sqlite3 *database, const char *event)
{
    LOCAL_QUERY(totals, database,
                "SELECT sum(samples), sum(period), count(DISTINCT comm), min(comm), "
                "       (SELECT count(DISTINCT event) - 1 FROM dtprof_symbol_counts) "
                "FROM dtprof_symbol_counts WHERE event = %Q",
                event);
    query_next(totals);
    LOCAL_TEXT(line);
    text_format(&line, "%s samples of %s", column_text(totals, 0), event);
    if (starts_with(event, "cpu-clock") || starts_with(event, "task-clock"))
        text_format(&line, ", %.2f s of CPU", sqlite3_column_double(totals, 1) / 1e9);
    if (sqlite3_column_int(totals, 2) == 1)
        text_format(&line, ", in %s", column_text(totals, 3));
    if (sqlite3_column_int(totals, 4))
        text_format(&line, "; -e picks one of the %d other events", sqlite3_column_int(totals, 4));
    print_paragraph(text_string(&line));
}

static void print_problems(sqlite3 *database, int64_t most)
{
    int64_t kinds = query_integer(database, "SELECT count(DISTINCT kind) FROM problems");
    if (!kinds)
        return;
    putchar('\n');
    print_paragraph(kinds > most ? "Incomplete or inexact; `dtprof problems` has more, and what to do"
                                 : "Incomplete or inexact; `dtprof problems` says what to do");
    LOCAL_QUERY(problems, database, "%s LIMIT %lld", summary_problems_sql, most);
    size_t width = terminal_width() ? terminal_width() : SIZE_MAX / 2;
    while (query_next(problems)) {
        LOCAL_TEXT(line);
        text_format(&line, "  %s (%s)", column_text(problems, 0), column_text(problems, 3));
        if (column_text(problems, 1))
            text_format(&line, ": %s", path_file_name(column_text(problems, 1)));
        if (sqlite3_column_int(problems, 2))
            text_format(&line, " and %d more", sqlite3_column_int(problems, 2));
        LOCAL_TEXT(shortened);
        add_shortened(&shortened, text_string(&line), TEXT_PLAIN, width);
        puts(text_string(&shortened));
    }
}

// One table with a row for each line, for CSV and JSON.
static void print_as_rows(const struct request *request, const char *event, int64_t most)
{
    LOCAL_QUERY(rows, request->database,
                "SELECT 'function' AS section, percent, samples, symbol AS name, dso AS detail FROM (%s) "
                "UNION ALL SELECT 'field', * FROM (%s) UNION ALL SELECT 'owner', * FROM (%s) "
                "UNION ALL SELECT 'problem', NULL, count, kind, subject FROM problems",
                format_sql(summary_sections[0].sql, event, most), format_sql(summary_sections[1].sql, event, most),
                format_sql(summary_sections[2].sql, event, most));
    print_rows(request, rows, ROWS_OF_REPORT);
}

static int64_t rows_for_each_section(const struct request *request)
{
    enum { FEWEST = 3, USUAL = 5, MOST = 10, SECTIONS = 4, OTHER_LINES = 12 };
    if (request->limit >= 0)
        return request->limit;
    if (!terminal_height())
        return USUAL;
    int64_t rows = ((int64_t)terminal_height() - OTHER_LINES) / SECTIONS;
    if (rows > MOST)
        return MOST;
    return rows < FEWEST ? FEWEST : rows;
}

void print_summary(const struct request *request)
{
    stop_reporting_problems();
    const char *event = busiest_event(request->database);
    int64_t most = rows_for_each_section(request);
    if (request->format != FORMAT_TEXT) {
        print_as_rows(request, event, most);
        return;
    }
    if (event)
        print_totals(request->database, event);
    else
        puts("There are no samples.");
    for (const struct summary_section *section = summary_sections; event && section->title; section++) {
        printf("%s%s\n", section == summary_sections ? "" : "\n", section->title);
        LOCAL_QUERY(rows, request->database, section->sql, event, most);
        if (!print_rows(request, rows, ROWS_OF_SECTION))
            print_wrapped("  ", section->if_none, 2, terminal_width());
    }
    print_problems(request->database, most);
}
