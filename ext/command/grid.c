#include "command/grid.h"

#include <inttypes.h>

// What a column holds is told by its name, so that a user's query is shown as well as a report.
static enum number_kind number_kind_of(const char *name)
{
    static const char *const patterns[] = {"ip",     "from_ip", "to_ip",       "call_site",     "data_src",
                                           "config", "opcode",  "file_offset", "branch_target", "sample_type"};
    static const char *const durations[] = {"wait_time", "max_wait", "mean_wait", "duration", "span"};
    static const char *const times[] = {"time", "start_time", "end_time", "max_wait_start"};
    if (ends_with(name, "address") || equals_one_of(name, patterns))
        return NUMBER_ADDRESS;
    if (equals_one_of(name, durations))
        return NUMBER_DURATION;
    if (equals_one_of(name, times))
        return NUMBER_TIME;
    return strstr(name, "percent") ? NUMBER_PERCENT : NUMBER_PLAIN;
}

static enum text_kind text_kind_of(const char *name)
{
    static const char *const prose[] = {"advice",
                                        "description",
                                        "summary",
                                        "status",
                                        "skid_basis",
                                        "value",
                                        "hot_fields",
                                        "written_fields",
                                        "line",
                                        "member_offsets",
                                        "member_order",
                                        "payload",
                                        "read_beside_written"};
    static const char *const names[] = {"symbol", "type",   "function", "name",      "owner",   "caller", "callee",
                                        "writer", "reader", "field",    "addr_from", "addr_to", "head",   "label"};
    static const char *const paths[] = {"file", "path", "folded", "subject", "source"};
    if (equals_one_of(name, prose))
        return TEXT_PROSE;
    if (ends_with_one_of(name, names))
        return TEXT_NAME;
    return ends_with_one_of(name, paths) ? TEXT_PATH : TEXT_PLAIN;
}

void grid_start(struct grid *grid, sqlite3_stmt *statement, struct grid_style style)
{
    *grid = (struct grid){.style = style};
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = printable(sqlite3_column_name(statement, i));
        enum number_kind kind = number_kind_of(name);
        // Through a pipe, numbers stay fit for a script.
        if (!style.width && (style.is_query || kind == NUMBER_DURATION || kind == NUMBER_TIME))
            kind = NUMBER_PLAIN;
        (void)vector_push(&grid->columns, (struct grid_column){name, kind, text_kind_of(name)});
    }
    check_memory();
}

static void add_duration(struct text *cell, int64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", " s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < LENGTH(units); unit++)
        value /= 1000;
    text_format(cell, "%.*f %s", unit ? 2 : 0, value, units[unit]);
}

// False if SQLite's own text will do.
static bool add_number(struct text *cell, sqlite3_stmt *statement, int index, enum number_kind kind)
{
    enum { NANOSECONDS = 1000000000 };
    if (sqlite3_column_type(statement, index) == SQLITE_FLOAT) {
        if (kind == NUMBER_PERCENT)
            text_format(cell, "%.2f", sqlite3_column_double(statement, index));
        return kind == NUMBER_PERCENT;
    }
    int64_t value = sqlite3_column_int64(statement, index);
    if (kind == NUMBER_ADDRESS)
        text_format(cell, "0x%" PRIx64, value);
    else if (kind == NUMBER_DURATION)
        add_duration(cell, value);
    else if (kind == NUMBER_TIME && value >= 0)
        text_format(cell, "%" PRId64 ".%06" PRId64, value / NANOSECONDS, value % NANOSECONDS / 1000);
    return cell->count > 0;
}

static const char *read_cell(struct grid *grid, sqlite3_stmt *statement, int index, size_t *width)
{
    struct grid_column *column = &grid->columns.items[index];
    int type = sqlite3_column_type(statement, index);
    if (type == SQLITE_NULL)
        return "";
    column->has_text |= type == SQLITE_TEXT;
    LOCAL_TEXT(cell);
    if (type == SQLITE_BLOB) {
        const void *bytes = sqlite3_column_blob(statement, index);
        text_add_hex(&cell, bytes, sqlite3_column_bytes(statement, index));
    } else if (type == SQLITE_TEXT || column->number_kind == NUMBER_PLAIN ||
               !add_number(&cell, statement, index, column->number_kind)) {
        const char *text = column_text(statement, index);
        *width = sqlite3_column_bytes(statement, index);
        if (is_plain_ascii(text, *width))
            return arena_copy_text(&grid->arena, text, *width);
        text_add_printable(&cell, text, *width);
    }
    *width = display_width(text_string(&cell));
    return arena_copy_text(&grid->arena, text_string(&cell), cell.count);
}

void grid_add_row(struct grid *grid, sqlite3_stmt *statement)
{
    for (size_t i = 0; i < grid->columns.count; i++) {
        size_t width = 0;
        const char *cell = read_cell(grid, statement, (int)i, &width);
        (void)vector_push(&grid->cells, cell);
        if (width > grid->columns.items[i].longest)
            grid->columns.items[i].longest = width;
    }
    grid->row_count++;
    check_memory();
}

void grid_clear_rows(struct grid *grid)
{
    arena_free(&grid->arena);
    grid->arena = (struct arena){0};
    grid->cells.count = grid->row_count = 0;
    vector_each (column, &grid->columns)
        column->longest = 0;
}

void grid_free(struct grid *grid)
{
    arena_free(&grid->arena);
    vector_free(&grid->cells);
    vector_free(&grid->columns);
}
