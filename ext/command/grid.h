// Rows held as text, to be aligned in columns for a person. fitting.h chooses the columns' widths.
#pragma once

#include "base/vector.h"
#include "command/query.h"
#include "command/shortening.h"

struct grid_style {
    size_t width;  // of the terminal, or 0: then nothing is shortened or left out
    bool is_query; // the user chose these columns, so they all stay
};

enum number_kind { NUMBER_PLAIN, NUMBER_ADDRESS, NUMBER_PERCENT, NUMBER_DURATION, NUMBER_TIME };

struct grid_column {
    const char *name;
    enum number_kind number_kind;
    enum text_kind text_kind;
    bool has_text;
    size_t longest; // of its cells

    enum column_place { PLACE_IN_LINE, PLACE_IN_CAPTION, PLACE_BELOW_LINE, PLACE_NOT_NEEDED, PLACE_NO_ROOM } place;
    size_t width;
};

struct grid {
    struct grid_style style;
    VECTOR(struct grid_column) columns;
    VECTOR(const char *) cells; // row by row; "" for NULL
    size_t row_count;
    struct arena arena;
};

void grid_start(struct grid *grid, sqlite3_stmt *statement, struct grid_style style);
// Adds the statement's current row.
void grid_add_row(struct grid *grid, sqlite3_stmt *statement);
void grid_clear_rows(struct grid *grid);
void grid_free(struct grid *grid);

static inline const char *grid_cell(const struct grid *grid, size_t row, const struct grid_column *column)
{
    return grid->cells.items[row * grid->columns.count + (size_t)(column - grid->columns.items)];
}
