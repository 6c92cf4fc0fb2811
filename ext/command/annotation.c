#include "command/annotation.h"

#include "command/output.h"
#include "command/shortening.h"
#include "command/source_text.h"
#include "command/subject.h"
#include "command/terminal.h"

#include <inttypes.h>

// The columns of the query in print_function.
enum { LANDED, CAUSED, OFFSET, RAW, MNEMONIC, OPERANDS, TARGET, ACCESSED, FILE_NAME, LINE };

enum { INSTRUCTION_WIDTH = 34, MNEMONIC_WIDTH = 6, RAW_WIDTH = 16, NARROWEST_FIELD = 16 };
enum { SOURCE_INDENT = 14, LONGEST_SOURCE = 200 };

struct listing {
    const struct request *request;
    size_t width;
    const char *symbol, *binary_path;
    int64_t left;          // of the instructions that -n allows, or less than 0
    const char *last_file; // of the source line that was printed last
    int64_t last_line;
    const char *missing_file, *newer_file; // an example of each, for the notes at the foot
};

static size_t room_after(const struct listing *listing, const struct text *line)
{
    size_t used = display_width(text_string(line));
    return listing->width > used ? listing->width - used : 0;
}

static void print_source_line(struct listing *listing, const char *file, int64_t number)
{
    if (!file || (same_text(file, listing->last_file) && number == listing->last_line))
        return;
    listing->last_file = format_sql("%s", file);
    listing->last_line = number;
    const char *text = source_line_text(listing->request, file, number);
    if (!text && !listing->missing_file && number > 0)
        listing->missing_file = listing->last_file;
    if (text && source_is_newer(listing->request, file, listing->binary_path))
        listing->newer_file = listing->last_file;
    LOCAL_TEXT(line);
    const char *whole = format_sql("%s:%lld%s%s", telling_file_name(file), number, text ? "  " : "", text ? text : "");
    add_shortened(&line, whole, TEXT_PLAIN, LONGEST_SOURCE);
    print_wrapped(format_sql("%*s", SOURCE_INDENT, ""), text_string(&line), SOURCE_INDENT + 4, terminal_width());
}

static void add_share(struct text *line, sqlite3_stmt *row, int column)
{
    if (sqlite3_column_double(row, column) > 0)
        text_format(line, "%6.2f ", sqlite3_column_double(row, column));
    else
        add_padding(line, strlen("100.00 "));
}

// A branch's target is its last operand. One in the same function is shown as its offset.
static void add_operands(const struct listing *listing, struct text *line, const char *operands, const char *target)
{
    if (!target) {
        add_shortened(line, operands, TEXT_PLAIN, room_after(listing, line));
        return;
    }
    const char *comma = strrchr(operands, ',');
    bool is_indirect = *operands == '*';
    if (comma && !is_indirect)
        text_append(line, operands, comma + 1 - operands);
    text_add(line, is_indirect ? "*" : "");
    if (starts_with(target, listing->symbol) && starts_with(target + strlen(listing->symbol), "+0x"))
        target += strlen(listing->symbol);
    add_shortened(line, target, TEXT_NAME, room_after(listing, line));
}

static const char *text_or_empty(sqlite3_stmt *row, int column)
{
    return column_text(row, column) ? column_text(row, column) : "";
}

static void print_instruction(const struct listing *listing, sqlite3_stmt *row)
{
    LOCAL_TEXT(line);
    add_share(&line, row, LANDED);
    add_share(&line, row, CAUSED);
    text_format(&line, "%7s  ", format_sql("+0x%llx", sqlite3_column_int64(row, OFFSET)));
    if (listing->request->shows_raw_words)
        text_format(&line, "%-*s ", RAW_WIDTH, text_or_empty(row, RAW));
    size_t start = line.count;
    text_format(&line, "%-*s ", MNEMONIC_WIDTH, text_or_empty(row, MNEMONIC));
    add_operands(listing, &line, text_or_empty(row, OPERANDS), column_text(row, TARGET));
    const char *accessed = column_text(row, ACCESSED);
    if (accessed) {
        // The field moves left, or to a line of its own, before it is cut.
        size_t column = start + INSTRUCTION_WIDTH, needed = display_width(accessed);
        if (column + needed > listing->width)
            column = listing->width > needed ? listing->width - needed : 0;
        if (room_after(listing, &line) < NARROWEST_FIELD + 2 && room_after(listing, &line) < needed + 2) {
            puts(text_string(&line));
            text_truncate(&line, 0);
            add_padding(&line, start < listing->width / 2 ? start : listing->width / 2);
        }
        add_padding(&line, column > line.count + 2 ? column - line.count : 2);
        add_shortened(&line, accessed, TEXT_NAME, room_after(listing, &line));
    }
    while (line.count && line.items[line.count - 1] == ' ')
        text_truncate(&line, line.count - 1);
    puts(text_string(&line));
}

// A long function starts with cold code, so the heading says where to look.
static void print_heading(const struct listing *listing, const char *condition)
{
    sqlite3 *database = listing->request->database;
    LOCAL_QUERY(totals, database, "SELECT dso, sum(samples), event FROM listed WHERE %s", condition);
    query_next(totals);
    LOCAL_TEXT(line);
    add_shortened(&line, listing->symbol, TEXT_NAME, listing->width);
    text_format(&line, " in %s: %s samples of %s", column_text(totals, 0), column_text(totals, 1),
                column_text(totals, 2));
    print_paragraph(text_string(&line));
    LOCAL_QUERY(
        costliest, database,
        "SELECT printf('  %%5.2f%%%% at +0x%%x', blamed_percent, symbol_offset), coalesce(accessed, mnemonic, '') "
        "FROM listed WHERE %s AND blamed_percent >= 5 ORDER BY blamed_percent DESC LIMIT 3",
        condition);
    while (query_next(costliest)) {
        text_truncate(&line, 0);
        text_format(&line, "%s: ", column_text(costliest, 0));
        add_shortened(&line, column_text(costliest, 1), TEXT_NAME, room_after(listing, &line));
        puts(text_string(&line));
    }
    printf("landed caused  offset  %s\n",
           listing->request->shows_raw_words ? "raw              instruction" : "instruction");
}

static void print_function(struct listing *listing, const char *condition)
{
    print_heading(listing, condition);
    listing->last_file = NULL;
    LOCAL_QUERY(
        rows, listing->request->database,
        "SELECT percent, blamed_percent, symbol_offset, raw, mnemonic, operands, target, accessed, source_file, "
        "source_line FROM listed WHERE %s ORDER BY rowid",
        condition);
    for (; listing->left && query_next(rows); listing->left--) {
        print_source_line(listing, column_text(rows, FILE_NAME), sqlite3_column_int64(rows, LINE));
        print_instruction(listing, rows);
    }
    putchar('\n');
}

// A name may stand for several functions, each with several events. Returns how many it printed.
static size_t print_functions_named(struct listing *listing)
{
    sqlite3 *database = listing->request->database;
    query_run(database, "DELETE FROM listed");
    query_run(
        database,
        "INSERT INTO listed SELECT event, dso, address - symbol_offset, percent, samples, blamed_percent, "
        "symbol_offset, raw, mnemonic, operands, target, "
        "CASE WHEN field IS NULL THEN type WHEN field GLOB '[[]*' THEN type || field ELSE type || '.' || field END, "
        "source_file, source_line FROM report_annotate WHERE symbol = %Q",
        listing->symbol);
    LOCAL_QUERY(functions, database,
                "SELECT printf('event = %%Q AND dso = %%Q AND start = %%d', event, dso, start), "
                "       (SELECT file FROM dtprof_binaries b WHERE b.dso = listed.dso) "
                "FROM listed GROUP BY event, dso, start ORDER BY min(rowid)");
    size_t count = 0;
    for (; listing->left && query_next(functions); count++) {
        listing->binary_path = column_text(functions, 1);
        print_function(listing, column_text(functions, 0));
    }
    return count;
}

static void print_listing(const struct request *request, const word_list *symbols)
{
    query_run(request->database, "CREATE TEMP TABLE listed(event, dso, start, percent, samples, blamed_percent, "
                                 "symbol_offset, raw, mnemonic, operands, target, accessed, source_file, source_line)");
    struct listing listing = {request, terminal_width() ? terminal_width() : SIZE_MAX / 2, .left = request->limit};
    size_t printed = 0;
    for (size_t i = 0; i < symbols->count && listing.left; i++) {
        listing.symbol = symbols->items[i];
        printed += print_functions_named(&listing);
    }
    if (!printed && listing.left)
        fail("there is no code to show for %s; `dtprof problems` says why",
             request->subject ? request->subject : "any sample");
    if (listing.missing_file)
        print_paragraph(format_sql("%s was not found; give its folder with --source DIR.", listing.missing_file));
    if (listing.newer_file)
        print_paragraph(format_sql("%s is newer than the binary, so its lines may have moved.", listing.newer_file));
}

void show_annotation(const struct request *request)
{
    LOCAL_QUERY(sampled, request->database,
                "SELECT symbol FROM dtprof_symbol_counts GROUP BY 1 ORDER BY sum(samples) DESC, 1");
    word_list symbols AUTO_FREE =
        request->subject ? find_names(sampled, request->subject, "no sampled function") : match_names(sampled, "*");
    if (request->format == FORMAT_TEXT) {
        print_listing(request, &symbols);
        return;
    }
    // The report reads one function's code only when it is asked for by `=`.
    query_run(request->database, "CREATE TEMP TABLE listed AS SELECT * FROM report_annotate WHERE 0");
    vector_each (symbol, &symbols)
        query_run(request->database, "INSERT INTO listed SELECT * FROM report_annotate WHERE symbol = %Q", *symbol);
    LOCAL_QUERY(rows, request->database, "SELECT * FROM listed LIMIT %lld", request->limit);
    print_rows(request, rows, ROWS_OF_REPORT);
}
