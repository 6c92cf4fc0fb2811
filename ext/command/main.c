// The `dtprof` command: it opens the recordings, and hands over to whatever WHAT names.
#include "command/database.h"
#include "command/exports/exports.h"
#include "command/formats.h"
#include "command/gate.h"
#include "command/output.h"
#include "command/record.h"
#include "command/reports.h"
#include "command/shell.h"
#include "command/sort_keys.h"
#include "command/summary.h"
#include "command/terminal.h"
#include "command/user_sql.h"

#include <locale.h>
#include <unistd.h>

static void open_recordings(const struct arguments *arguments)
{
    word_list statements AUTO_FREE = opening_statements(arguments);
    vector_each (statement, &statements)
        query_run(arguments->request.database, "%s", *statement);
}

static void list_tables(const struct request *request)
{
    LOCAL_QUERY(rows, request->database,
                "SELECT iif(kind = 'report', substr(name, 8), name) AS name, kind, description FROM dtprof_tables "
                "ORDER BY kind, name");
    print_rows(request, rows, ROWS_OF_REPORT);
}

static void describe_table(const struct request *request)
{
    if (!request->subject) {
        print_usage();
        return;
    }
    const char *table = find_report(request->database, request->subject);
    char *description AUTO_FREE =
        query_text(request->database, "SELECT name || ': ' || description FROM dtprof_tables WHERE name = %Q", table);
    if (request->format == FORMAT_TEXT)
        print_paragraph(description);
    LOCAL_QUERY(rows, request->database, "SELECT name, type, description FROM dtprof_columns WHERE table_name = %Q",
                table);
    print_rows(request, rows, ROWS_OF_SECTION);
}

static void save_profile(const struct request *request)
{
    if (!request->subject)
        fail_as_misused("save needs the name of a file");
    LOCAL_QUERY(saved, request->database, "SELECT dtprof_save(%Q, 'samples=%d') AS saved", request->subject,
                request->saves_samples);
    if (request->format != FORMAT_TEXT)
        print_rows(request, saved, ROWS_OF_QUERY);
    else if (query_next(saved))
        print_paragraph(column_text(saved, 0));
}

static const struct {
    const char *name;
    void (*run)(const struct request *request);
    bool takes_subject;
} commands[] = {
    {"list", list_tables, false},
    {"help", describe_table, true},
    {"summary", print_summary, false},
    {"save", save_profile, true},
};

static void refuse_subject(const struct arguments *arguments)
{
    if (arguments->request.subject)
        fail_as_misused("give one report, query or file; %s is one too many", arguments->request.subject);
}

// What only a diff can use must not be ignored by anything else.
static void refuse_diff_options(const struct arguments *arguments)
{
    if (arguments->request.fail_above >= 0)
        fail_as_misused("--fail-above goes with diff, type_diff, owner_diff or total_diff");
    if (arguments->inputs.count > 1 || arguments->baselines.count > 1)
        fail_as_misused("only a diff or a query takes several runs");
}

static bool run_command(const struct arguments *arguments)
{
    const struct request *request = &arguments->request;
    for (size_t i = 0; i < LENGTH(commands); i++)
        if (same_text(arguments->what, commands[i].name)) {
            if (!commands[i].takes_subject)
                refuse_subject(arguments);
            refuse_diff_options(arguments);
            open_recordings(arguments);
            commands[i].run(request);
            return true;
        }
    for (const struct export *export = all_exports; export->name; export ++)
        if (same_text(arguments->what, export->name)) {
            if (request->format != FORMAT_TEXT)
                fail_as_misused("%s has a format of its own, so leave out --csv and --json", export->name);
            refuse_diff_options(arguments);
            open_recordings(arguments);
            export->write(request);
            return true;
        }
    return false;
}

// Returns the report's name.
static const char *run_report(const struct arguments *arguments)
{
    const struct request *request = &arguments->request;
    const char *report = find_report(request->database, arguments->what);
    if (!is_diff(report))
        refuse_diff_options(arguments);
    else if (!request->has_baseline)
        fail_as_misused("write `dtprof %s OLD NEW`, or give --baseline OLD", arguments->what);
    open_recordings(arguments);
    if (request->sort_keys) {
        refuse_subject(arguments);
        show_query_as_report(request, query_for_sort_keys(request->database, request->sort_keys));
    } else {
        show_report(request, report);
    }
    return report;
}

static void run_sql(const struct arguments *arguments, const char *sql)
{
    refuse_subject(arguments);
    if (arguments->request.fail_above >= 0)
        refuse_diff_options(arguments);
    if (has_dot_commands(sql))
        run_shell_script(arguments, sql);
    if (uses_shell_functions(sql)) {
        run_in_shell(arguments, sql);
    } else {
        open_recordings(arguments);
        run_user_sql(&arguments->request, sql);
    }
}

int main(int count, char **words)
{
    static struct arguments arguments;
    struct request *request = &arguments.request;
    setlocale(LC_CTYPE, "C.UTF-8");             // for the widths of characters
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); // which takes a lock for each allocation
    report_problems_when_met();
    if (count > 1 && same_text(words[1], "record"))
        run_record(count - 2, words + 2);
    arguments_parse(&arguments, count, words);
    if (!arguments.what && (request->format == FORMAT_TEXT || isatty(STDIN_FILENO)))
        run_prompt(&arguments);
    if (same_text(arguments.what, "record"))
        fail_as_misused("record comes before its options");
    if (request->sort_keys && !same_text(arguments.what, "report"))
        fail_as_misused("--sort goes with report");

    request->database = database_connect();
    // Quitting the pager ends the command, which must not pass for the verdict.
    if (arguments.wants_pager && request->fail_above < 0)
        page_output();
    const char *sql = user_sql_of(arguments.what), *report = NULL;
    if (sql)
        run_sql(&arguments, sql);
    else if (!run_command(&arguments))
        report = run_report(&arguments);
    if (request->format == FORMAT_JSON)
        finish_json();
    finish_output();
    // The connection is left open: freeing all that it holds would take longer than many reports.
    return request->fail_above >= 0 && !passes_gate(request, report) ? EXIT_SLOWER : EXIT_OK;
}
