#include "command/output.h"

#include "command/fitting.h"
#include "command/formats.h"
#include "command/terminal.h"

// Rows are aligned in batches, so that a table of any size takes little memory.
enum { BATCH_ROWS = 10000, PROSE_INDENT = 4 };

void print_paragraph(const char *text)
{
    print_wrapped("", text, 2, terminal_width());
}

static void print_trimmed(struct text *line)
{
    size_t size = line->count;
    while (size && line->items[size - 1] == ' ')
        size--;
    check_memory();
    fwrite_unlocked(text_string(line), 1, size, stdout);
    putc_unlocked('\n', stdout);
    text_truncate(line, 0);
}

static void add_aligned(struct text *line, const struct grid *grid, const struct grid_column *column, const char *text)
{
    size_t width = display_width(text);
    size_t padding = width < column->width ? column->width - width : 0;
    bool is_flush_left = column->has_text || (grid->style.is_query && !grid->style.width);
    add_padding(line, is_flush_left ? 0 : padding);
    text_add(line, text);
    add_padding(line, (is_flush_left ? padding : 0) + COLUMN_GAP);
}

static void add_cell(struct text *line, const struct grid *grid, const struct grid_column *column, const char *text,
                     enum text_kind kind)
{
    if (!grid->style.width) {
        add_aligned(line, grid, column, text);
        return;
    }
    LOCAL_TEXT(shortened);
    add_shortened(&shortened, text, kind, column->width);
    add_aligned(line, grid, column, text_string(&shortened));
}

static void print_heading(const struct grid *grid)
{
    LOCAL_TEXT(upper);
    LOCAL_TEXT(lower);
    LOCAL_TEXT(rule);
    vector_each (column, &grid->columns) {
        if (column->place != PLACE_IN_LINE)
            continue;
        const char *name = column->name;
        size_t first = heading_break(name);
        bool is_broken = display_width(name) > column->width && name[first];
        add_cell(&upper, grid, column, is_broken ? format_sql("%.*s", (int)first, name) : "", TEXT_PLAIN);
        add_cell(&lower, grid, column, is_broken ? name + first + 1 : name, TEXT_PLAIN);
        add_cell(&rule, grid, column, format_sql("%.*c", (int)column->width, '-'), TEXT_PLAIN);
    }
    if (strspn(text_string(&upper), " ") < upper.count)
        print_trimmed(&upper);
    print_trimmed(&lower);
    if (grid->style.is_query)
        print_trimmed(&rule);
}

// What all rows have in common, and what there was no room for.
static void print_caption(const struct grid *grid, enum rows_origin origin)
{
    LOCAL_TEXT(caption);
    bool has_more = origin == ROWS_OF_SELECTION;
    vector_each (column, &grid->columns) {
        has_more |= column->place == PLACE_NO_ROOM;
        const char *value = grid_cell(grid, 0, column);
        bool is_telling = !same_text(value, "0") && !ends_with(column->name, "_id");
        if (column->place != PLACE_IN_CAPTION || !is_telling)
            continue;
        text_format(&caption, "%s%s: ", caption.count ? "; " : "", column->name);
        add_shortened(&caption, value, column->text_kind,
                      column->text_kind == TEXT_PROSE ? SIZE_MAX : grid->style.width);
    }
    if (has_more)
        text_format(&caption, "%s(--csv has more columns)", caption.count ? " " : "");
    if (caption.count)
        print_paragraph(text_string(&caption));
}

static void print_row(const struct grid *grid, size_t row, struct text *line)
{
    const char *wrapped = NULL;
    vector_each (column, &grid->columns) {
        const char *cell = grid_cell(grid, row, column);
        if (column->place != PLACE_IN_LINE)
            continue;
        if (grid->style.width && column->text_kind == TEXT_PROSE && display_width(cell) > column->width)
            wrapped = cell; // only the last column can be too narrow for its prose
        else
            add_cell(line, grid, column, cell, column->text_kind);
    }
    if (wrapped) {
        print_wrapped(text_string(line), wrapped, display_width(text_string(line)), grid->style.width);
        text_truncate(line, 0);
    } else {
        print_trimmed(line);
    }
    vector_each (column, &grid->columns)
        if (column->place == PLACE_BELOW_LINE && *grid_cell(grid, row, column)) {
            text_format(line, "%*s%s: ", PROSE_INDENT, "", column->name);
            print_wrapped(text_string(line), grid_cell(grid, row, column), PROSE_INDENT + 2, grid->style.width);
            text_truncate(line, 0);
        }
}

// For rows that are too wide for a line: a line for each value.
static void print_as_records(const struct grid *grid)
{
    for (size_t row = 0; row < grid->row_count; row++) {
        vector_each (column, &grid->columns)
            if (*grid_cell(grid, row, column)) {
                LOCAL_TEXT(label);
                add_shortened(&label, column->name, TEXT_PLAIN, grid->style.width / 2);
                text_add(&label, ": ");
                print_wrapped(text_string(&label), grid_cell(grid, row, column), PROSE_INDENT, grid->style.width);
            }
        putchar('\n');
    }
}

static void print_batch(struct grid *grid, enum rows_origin origin, bool is_first)
{
    if (!grid_fit(grid)) {
        print_as_records(grid);
        return;
    }
    // On a terminal, each batch has columns of its own.
    if (grid->style.width && !is_first)
        putchar('\n');
    if (grid->style.width && (origin == ROWS_OF_REPORT || origin == ROWS_OF_SELECTION))
        print_caption(grid, origin);
    if (grid->style.width || is_first)
        print_heading(grid);
    LOCAL_TEXT(line);
    for (size_t row = 0; row < grid->row_count; row++)
        print_row(grid, row, &line);
}

// A query's only column may be a document, such as a picture or a report's SQL.
static bool print_if_document(sqlite3_stmt *statement)
{
    if (sqlite3_column_count(statement) != 1 || sqlite3_column_type(statement, 0) != SQLITE_TEXT ||
        !strchr(column_text(statement, 0), '\n'))
        return false;
    LOCAL_TEXT(document);
    do {
        add_printable_lines(&document, column_text(statement, 0) ? column_text(statement, 0) : "");
        print_trimmed(&document);
    } while (query_next(statement));
    return true;
}

static size_t print_text(sqlite3_stmt *statement, enum rows_origin origin)
{
    bool has_row = query_next(statement);
    if (!has_row || print_if_document(statement))
        return has_row;
    struct grid grid CLEANUP(grid_free);
    grid_start(&grid, statement, (struct grid_style){terminal_width(), origin == ROWS_OF_QUERY});
    size_t printed = 0;
    while (has_row) {
        for (; has_row && grid.row_count < BATCH_ROWS; has_row = query_next(statement))
            grid_add_row(&grid, statement);
        print_batch(&grid, origin, printed == 0);
        printed += grid.row_count;
        grid_clear_rows(&grid);
    }
    return printed;
}

size_t print_rows(const struct request *request, sqlite3_stmt *statement, enum rows_origin origin)
{
    if (request->format == FORMAT_TEXT)
        return print_text(statement, origin);
    if (request->format == FORMAT_CSV)
        print_csv(statement);
    else
        print_json(statement);
    return 0;
}
