#include "command/fitting.h"

#include <fnmatch.h>

enum {
    TOP_ROWS = 30,
    // How wide a text column is made, if there is room: first to be legible, then tolerable, then comfortable.
    LEGIBLE = 12,
    TOLERABLE = 26,
    COMFORTABLE = 48,
    WIDEST_IN_PIPE = 100, // a longer cell pushes the rest of its own line aside
    NARROWEST_PROSE = 36,
};

// Patterns for columns, between spaces. The first are left out, in this order, so that names can be comfortable, and
// then the second, so that they can be tolerable.
static const char unimportant[] = "*_id id wall_time exact* *period *symbol_address *symbol_file address_space folded "
                                  "cacheline_size total_weight *symbol_offset *mode member_offsets max_wait_start";
static const char secondary[] =
    "basis *_dso ip unmeasured locks pid waker_* symbol_percent type_offset *_samples *_hitm dso "
    "*_address field_type cpu waits back_branches";
// With the names, these go last.
static const char essential[] = "percent sharing trips comm tid state wait_time activity bar change_percent "
                                "low_percent high_percent verdict source*";

size_t heading_break(const char *name)
{
    size_t size = strlen(name), best = size;
    for (const char *gap = name; (gap = strchr(gap, '_')); gap++) {
        size_t first = gap - name;
        size_t wider = first > size - first ? first : size - first;
        if (best == size || wider < (best > size - best ? best : size - best))
            best = first;
    }
    return best;
}

static size_t heading_width(const struct grid *grid, const struct grid_column *column)
{
    size_t size = display_width(column->name), first = heading_break(column->name);
    if (!grid->style.width)
        return size;
    if (grid->style.is_query || first >= size)
        return smaller(size, larger(column->longest, LEGIBLE));
    return larger(first, size - first - 1);
}

// What the column's top rows need, when they may have up to `most`.
static size_t needed_width(const struct grid *grid, const struct grid_column *column, size_t most)
{
    size_t width = heading_width(grid, column);
    if (!column->has_text)
        return larger(width, column->longest);
    LOCAL_TEXT(cell);
    for (size_t row = 0; row < grid->row_count && row < TOP_ROWS; row++) {
        const char *text = grid_cell(grid, row, column);
        // Until all else is comfortable, a file's name will do.
        if (column->text_kind == TEXT_PATH && most <= COMFORTABLE)
            text = telling_file_name(text);
        text_truncate(&cell, 0);
        add_shortened(&cell, text, column->text_kind, SIZE_MAX / 2);
        width = larger(width, smaller(display_width(text_string(&cell)), most));
    }
    return larger(width, smaller(column->longest, smaller(most, LEGIBLE)));
}

static size_t line_width(const struct grid *grid)
{
    size_t width = 0;
    vector_each (column, &grid->columns)
        if (column->place == PLACE_IN_LINE)
            width += column->width + COLUMN_GAP;
    return width ? width - COLUMN_GAP : 0;
}

static void set_widths(struct grid *grid, size_t most)
{
    vector_each (column, &grid->columns)
        column->width = needed_width(grid, column, most);
}

static bool is_too_wide(const struct grid *grid)
{
    return line_width(grid) > grid->style.width;
}

static bool is_constant(const struct grid *grid, const struct grid_column *column)
{
    for (size_t row = 1; row < grid->row_count; row++)
        if (!same_text(grid_cell(grid, row, column), grid_cell(grid, 0, column)))
            return false;
    return true;
}

static void drop_what_never_changes(struct grid *grid)
{
    bool has_any_left = false;
    vector_each (column, &grid->columns) {
        static const char *const measures[] = {"percent", "samples", "verdict"};
        bool is_measure = equals_one_of(column->name, measures);
        bool is_context = grid->row_count > 1 || same_text(column->name, "event");
        if (!column->longest)
            column->place = PLACE_NOT_NEEDED;
        else if (is_context && !is_measure && is_constant(grid, column))
            column->place = PLACE_IN_CAPTION;
        else
            has_any_left = true;
    }
    vector_each (column, &grid->columns)
        if (!has_any_left && column->place == PLACE_IN_CAPTION)
            column->place = PLACE_IN_LINE;
}

// Whether the column matches the first of some patterns.
static bool matches_first(const struct grid_column *column, const char *patterns)
{
    return !fnmatch(format_sql("%.*s", (int)strcspn(patterns, " "), patterns), column->name, 0);
}

static const char *after_first(const char *patterns)
{
    patterns += strcspn(patterns, " ");
    return patterns + strspn(patterns, " ");
}

static void drop_until_it_fits(struct grid *grid, const char *patterns)
{
    for (; *patterns; patterns = after_first(patterns))
        for (size_t i = grid->columns.count; i-- > 0 && is_too_wide(grid);) {
            struct grid_column *column = &grid->columns.items[i];
            if (column->place == PLACE_IN_LINE && matches_first(column, patterns))
                column->place = PLACE_NO_ROOM;
        }
}

static bool is_essential(const struct grid_column *column)
{
    for (const char *patterns = essential; *patterns; patterns = after_first(patterns))
        if (matches_first(column, patterns))
            return true;
    return column->text_kind == TEXT_NAME;
}

// Reports put their main numbers first, and what a row is about after them.
static void drop_from_the_right(struct grid *grid, bool drops_any)
{
    for (size_t i = grid->columns.count; i-- > 1 && is_too_wide(grid);) {
        struct grid_column *column = &grid->columns.items[i];
        if (column->place == PLACE_IN_LINE && (drops_any || !is_essential(column)))
            column->place = PLACE_NO_ROOM;
    }
}

// Shares out the spare room, to the narrowest column first.
static void widen(struct grid *grid, size_t most)
{
    LOCAL_VECTOR(size_t, wanted);
    vector_each (column, &grid->columns)
        (void)vector_push(&wanted, needed_width(grid, column, most));
    check_memory();
    while (line_width(grid) < grid->style.width) {
        struct grid_column *narrowest = NULL;
        for (size_t i = 0; i < wanted.count; i++) {
            struct grid_column *column = &grid->columns.items[i];
            if (column->place == PLACE_IN_LINE && column->width < wanted.items[i] &&
                (!narrowest || column->width < narrowest->width))
                narrowest = column;
        }
        if (!narrowest)
            return;
        narrowest->width++;
    }
}

// What is still spare is for the rows further down, and for whole headings.
static void widen_for_all_rows(struct grid *grid)
{
    vector_each (column, &grid->columns) {
        size_t spare = grid->style.width - smaller(line_width(grid), grid->style.width);
        size_t longest = column->text_kind == TEXT_NAME && grid->row_count <= TOP_ROWS ? 0 : column->longest;
        size_t wanted = larger(longest, grid->style.is_query ? display_width(column->name) : 0);
        if (column->place == PLACE_IN_LINE && wanted > column->width)
            column->width += smaller(wanted - column->width, spare);
    }
}

// A last column of prose wraps where it is, if there is room. Other prose goes below its row.
static void place_prose(struct grid *grid)
{
    struct grid_column *last = NULL;
    size_t prose_count = 0;
    vector_each (column, &grid->columns) {
        prose_count += column->place == PLACE_BELOW_LINE;
        if (column->place == PLACE_BELOW_LINE || column->place == PLACE_IN_LINE)
            last = column;
    }
    size_t used = line_width(grid) ? line_width(grid) + COLUMN_GAP : 0;
    if (prose_count == 1 && last->place == PLACE_BELOW_LINE &&
        used + smaller(larger(last->longest, strlen(last->name)), NARROWEST_PROSE) <= grid->style.width) {
        last->place = PLACE_IN_LINE;
        last->width = smaller(grid->style.width - used, larger(last->longest, strlen(last->name)));
    }
}

bool grid_fit(struct grid *grid)
{
    if (!grid->style.width) {
        // Columns only grow from one batch of rows to the next.
        vector_each (column, &grid->columns)
            column->width =
                larger(larger(column->width, heading_width(grid, column)), smaller(column->longest, WIDEST_IN_PIPE));
        return true;
    }
    vector_each (column, &grid->columns) {
        bool is_prose = column->text_kind == TEXT_PROSE && column->longest > LEGIBLE;
        column->place = is_prose ? PLACE_BELOW_LINE : PLACE_IN_LINE;
    }
    if (!grid->style.is_query) {
        drop_what_never_changes(grid);
        set_widths(grid, COMFORTABLE);
        drop_until_it_fits(grid, unimportant);
        set_widths(grid, TOLERABLE);
        drop_until_it_fits(grid, secondary);
        set_widths(grid, (LEGIBLE + TOLERABLE) / 2);
        drop_from_the_right(grid, false);
    }
    set_widths(grid, LEGIBLE);
    if (!grid->style.is_query)
        drop_from_the_right(grid, true);
    if (is_too_wide(grid))
        return false;
    widen(grid, COMFORTABLE);
    place_prose(grid);
    widen(grid, grid->style.width);
    widen_for_all_rows(grid);
    return true;
}
