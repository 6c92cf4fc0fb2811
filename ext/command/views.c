#include "command/views.h"

#include "command/output.h"
#include "command/shortening.h"
#include "command/terminal.h"

static void print_table(const struct request *request, const char *condition)
{
    LOCAL_QUERY(rows, request->database, "SELECT * FROM shown WHERE %s ORDER BY rowid LIMIT %lld", condition,
                request->limit);
    print_rows(request, rows, ROWS_OF_REPORT);
}

// A file and its line share a column, between the columns `before` and `after`.
static void print_with_source(const struct request *request, const char *condition, const char *before,
                              const char *after)
{
    LOCAL_QUERY(rows, request->database,
                "SELECT event, percent, samples, dso, %s, source_file || coalesce(':' || source_line, '') AS source%s "
                "FROM shown WHERE %s ORDER BY rowid LIMIT %lld",
                before, after, condition, request->limit);
    print_rows(request, rows, ROWS_OF_SELECTION);
}

static void print_lines(const struct request *request, const char *condition)
{
    print_with_source(request, condition, "symbol", "");
}

static void print_own_lines(const struct request *request, const char *condition)
{
    print_with_source(request, condition, "function", ", callee, written_by");
}

// One line for the rows whose `column` is NULL: their share, and the commonest reasons.
static void print_foot(const struct request *request, const char *condition, const char *column, const char *reason)
{
    enum { MOST_REASONS = 5 };
    LOCAL_QUERY(reasons, request->database,
                "SELECT %s, total(percent), sum(total(percent)) OVER () FROM shown WHERE %s AND %s IS NULL "
                "GROUP BY 1 ORDER BY 2 DESC LIMIT %d",
                reason, condition, column, MOST_REASONS);
    LOCAL_TEXT(foot);
    while (query_next(reasons)) {
        if (foot.count)
            text_add(&foot, ", ");
        else
            text_format(&foot, "%7.2f  with no %s: ", sqlite3_column_double(reasons, 2), column);
        text_format(&foot, "%s %.2f", column_text(reasons, 0), sqlite3_column_double(reasons, 1));
    }
    if (foot.count)
        print_wrapped("", text_string(&foot), strlen("percent  "), terminal_width());
}

static void print_typed_rows(const struct request *request, const char *condition)
{
    print_table(request, format_sql("%s AND type IS NOT NULL", condition));
    print_foot(request, condition, "type", "type_reason");
}

static void print_owned_rows(const struct request *request, const char *condition)
{
    print_table(request, format_sql("%s AND owner IS NOT NULL", condition));
    print_foot(request, condition, "owner", "owner_reason");
    char *advice AUTO_FREE = query_text(
        request->database,
        "SELECT owner_reason || ': ' || advice FROM shown WHERE %s AND advice IS NOT NULL AND percent >= 5", condition);
    if (advice)
        print_paragraph(advice);
}

// Each type is a heading, with its members below it.
static void print_layouts(const struct request *request, const char *condition)
{
    LOCAL_QUERY(types, request->database,
                "SELECT type_id, type, sum(samples), max(type_offset + field_size + coalesce(hole_after, 0)), event "
                "FROM (SELECT rowid AS position, * FROM shown WHERE %s ORDER BY rowid LIMIT %lld) "
                "GROUP BY type_id ORDER BY min(position)",
                condition, request->limit);
    int64_t left = request->limit;
    for (bool is_first = true; query_next(types); is_first = false) {
        LOCAL_TEXT(heading);
        add_shortened(&heading, column_text(types, 1), TEXT_NAME, terminal_width());
        text_format(&heading, ": %s samples of %s", column_text(types, 2), column_text(types, 4));
        fputs(is_first ? "" : "\n", stdout);
        print_paragraph(text_string(&heading));
        LOCAL_QUERY(members, request->database,
                    "SELECT nullif(percent, 0) AS percent, nullif(loads, 0) AS loads, nullif(stores, 0) AS stores, "
                    "       cacheline AS cache_line, type_offset AS offset, field_size AS size, "
                    "       nullif(hole_after, 0) AS hole_after, field, field_type "
                    "FROM shown WHERE %s AND type_id = %lld ORDER BY rowid LIMIT %lld",
                    condition, sqlite3_column_int64(types, 0), left);
        size_t printed = print_rows(request, members, ROWS_OF_SECTION);
        left -= left < 0 ? 0 : (int64_t)printed;
    }
}

static void print_type_tree(const struct request *request, const char *condition)
{
    LOCAL_QUERY(rows, request->database,
                "SELECT events, percents, depth, type, type_offset, field FROM shown WHERE %s AND type IS NOT NULL "
                "ORDER BY rowid LIMIT %lld",
                condition, request->limit);
    size_t width = terminal_width();
    for (bool is_first = true; query_next(rows); is_first = false) {
        if (is_first)
            print_paragraph(format_sql("percent of %s", column_text(rows, 0)));
        bool is_field = sqlite3_column_int(rows, 2);
        LOCAL_TEXT(line);
        text_add(&line, " ");
        add_shortened(&line, column_text(rows, 1), TEXT_PLAIN, width / 2);
        if (is_field)
            text_format(&line, "    +%-4s ", column_text(rows, 4) ? column_text(rows, 4) : "");
        else
            text_add(&line, "  ");
        add_shortened(&line, column_text(rows, is_field ? 5 : 3), TEXT_NAME,
                      width > line.count ? width - line.count : 0);
        puts(text_string(&line));
    }
    print_foot(request, format_sql("%s AND depth = 0", condition), "type", "trim(name, '()')");
}

// As the first lines of `perf c2c report`.
static void print_contention_totals(const struct request *request)
{
    LOCAL_QUERY(
        totals, request->database,
        "SELECT printf('%%d loads and %%d stores, of which %%d loads found the line in another core: %%d local "
        "HITM, %%d remote HITM and %%d peer. They are on %%d of %%d cache lines.', total(loads), total(stores), "
        "total(hitm + peer), total(local_hitm), total(remote_hitm), total(peer), total(contended), count(*)) "
        "FROM dtprof_cachelines");
    query_next(totals);
    print_paragraph(column_text(totals, 0));
    putchar('\n');
}

// As its second table: who accessed each of the top lines, and where in the line.
static void print_line_offsets(const struct request *request)
{
    enum { MOST_LINES = 10, MOST_ACCESSES = 12 };
    LOCAL_QUERY(lines, request->database,
                "SELECT address_space, line_address, printf('Line %%s%%s: %%.2f%%%% of the contention%%s', "
                "hex_address(line_address), coalesce(' of process ' || pid, ''), percent, coalesce(', in ' || "
                "data_symbol, '')) "
                "FROM shown ORDER BY rowid LIMIT %lld",
                request->limit >= 0 ? request->limit : MOST_LINES);
    while (query_next(lines)) {
        putchar('\n');
        print_paragraph(column_text(lines, 2));
        LOCAL_QUERY(accesses, request->database,
                    "SELECT offset, nullif(contention, 0) AS contention, nullif(loads, 0) AS loads, "
                    "       nullif(stores, 0) AS stores, cpus, field, symbol, source_line "
                    "FROM (SELECT line_offset AS offset, sum(hitm + peer) AS contention, sum(loads) AS loads, "
                    "             sum(stores) AS stores, count(DISTINCT cpu) AS cpus, "
                    "             coalesce(field, data_symbol) AS field, symbol, source_line "
                    "      FROM dtprof_cacheline_accesses WHERE contended = 1 AND address_space = %lld "
                    "      AND line_address = %lld GROUP BY line_offset, 6, symbol, source_line "
                    "      ORDER BY sum(hitm + peer + stores) DESC LIMIT %d) "
                    "ORDER BY 1, 2 DESC",
                    sqlite3_column_int64(lines, 0), sqlite3_column_int64(lines, 1), MOST_ACCESSES);
        print_rows(request, accesses, ROWS_OF_SECTION);
    }
}

static void print_contention(const struct request *request, const char *condition)
{
    enum { USUAL_LINES = 20 };
    print_contention_totals(request);
    LOCAL_QUERY(lines, request->database,
                "SELECT percent, contention, line_address AS cache_line_address, loads, stores, cpus, "
                "       coalesce(data_symbol, type) AS name, local_hitm, remote_hitm, peer, threads, pid "
                "FROM shown WHERE %s ORDER BY rowid LIMIT %lld",
                condition, request->limit >= 0 ? request->limit : USUAL_LINES);
    print_rows(request, lines, ROWS_OF_REPORT);
    print_line_offsets(request);
}

// `names` are the columns that say what a row is about, each after a comma.
static void print_changes(const struct request *request, const char *condition, const char *names)
{
    LOCAL_QUERY(basis, request->database, "SELECT event, basis, change IS NULL FROM shown WHERE %s", condition);
    query_next(basis);
    if (sqlite3_column_int(basis, 2)) {
        print_paragraph(format_sql("%s is %s", column_text(basis, 0), column_text(basis, 1)));
        return;
    }
    print_paragraph(format_sql("%s, in percent of the baseline's total; intervals from %s", column_text(basis, 0),
                               column_text(basis, 1)));
    LOCAL_QUERY(rows, request->database,
                "SELECT change_percent, low_percent, high_percent, "
                "       iif(significant, iif(change > 0, 'worse', 'better'), 'unsure') AS verdict%s "
                "FROM shown WHERE %s ORDER BY significant AND abs(change_percent) >= 1 DESC, rowid LIMIT %lld",
                names, condition, request->limit);
    print_rows(request, rows, ROWS_OF_SECTION);
    if (starts_with(column_text(basis, 1), "counts"))
        print_paragraph("So few runs cannot show how runs vary; repeat -i and --baseline.");
}

static void print_total_changes(const struct request *request, const char *condition)
{
    print_changes(request, condition, ", baseline_period, period");
}

static void print_function_changes(const struct request *request, const char *condition)
{
    print_changes(request, condition, ", baseline_percent, symbol, dso");
}

static void print_field_changes(const struct request *request, const char *condition)
{
    print_changes(request, condition, ", baseline_percent, coalesce(type, '(' || type_reason || ')') AS type, field");
}

static void print_owner_changes(const struct request *request, const char *condition)
{
    print_changes(request, condition,
                  ", baseline_percent, coalesce(owner, '(' || owner_reason || ')') AS owner, owner_function");
}

// As `report_mem`, with its rows split by snoop and TLB, as in `perf mem report`.
static const char memory_rows[] =
    "SELECT event, round(coalesce(100.0 * sum(total_weight) / sum(sum(total_weight)) OVER (PARTITION BY event), "
    "                             100.0 * sum(samples) / sum(sum(samples)) OVER (PARTITION BY event)), 2) AS percent, "
    "       sum(samples) AS samples, round(1.0 * sum(total_weight) / sum(samples), 1) AS mean_weight, mem_op AS op, "
    "       iif(mem_remote, 'remote ', '') || mem_level || iif(mem_hit = 0, ' miss', '') AS level, "
    "       mem_snoop AS snoop, mem_tlb AS tlb, dso, symbol "
    "FROM dtprof_memory_symbol_counts GROUP BY event, op, level, snoop, tlb, dso, symbol "
    "ORDER BY event, percent DESC, samples DESC, dso, symbol "
    "LIMIT (SELECT coalesce(dtprof_error(max(note)), -1) FROM dtprof_memory_note)";

const struct terminal_view *terminal_view_of(const char *report)
{
    static const struct terminal_view views[] = {
        {"report_types", print_typed_rows},
        {"report_fields", print_typed_rows},
        {"report_owners", print_owned_rows},
        {"report_layout", print_layouts},
        {"report_type_tree", print_type_tree},
        {"report_c2c", print_contention},
        {"report_total_diff", print_total_changes},
        {"report_diff", print_function_changes},
        {"report_type_diff", print_field_changes},
        {"report_owner_diff", print_owner_changes},
        {"report_lines", print_lines},
        {"report_own_lines", print_own_lines},
        {"report_mem", print_table, memory_rows},
        {NULL, print_table},
    };
    const struct terminal_view *view = views;
    while (view->report && !same_text(view->report, report))
        view++;
    return view;
}

const char *main_columns_of(const char *table)
{
    static const char *const columns[][2] = {
        {"samples", "time, event, cpu, tid, comm, ip, dso, symbol, data_address, type, field, payload"},
        {"branches", "time, event, tid, kind, addr_from, addr_to, mispredicted, cycles"},
        {"calls", "time, tid, depth, duration, instructions, from_symbol, to_symbol"},
        {"instructions", "dso, symbol, address, mnemonic, operands, field"},
    };
    for (size_t i = 0; i < LENGTH(columns); i++)
        if (same_text(table, columns[i][0]))
            return columns[i][1];
    return NULL;
}
