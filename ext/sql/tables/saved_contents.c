// What a saved profile holds.
#include "sql/saved/profile.h"

static bool next_table(struct scan *scan)
{
    const struct saved_file *file = saved_file_of(scan->recording);
    if (!file || scan->next_row == file->tables.count)
        return false;
    scan->position = scan->next_row++;
    scan->row = &file->tables.items[scan->position];
    return true;
}

GETTER(saved_table, state, text, saved_state_names[saved_table->state])
GETTER(saved_table, rows, integer, saved_table_has_rows(saved_table) ? saved_table->rows : UNKNOWN)
GETTER(saved_table, note, text, *saved_table->note ? saved_table->note : NULL)

static const struct column columns[] = {
    MEMBER("name", TEXT, struct saved_table, name, "the table or report"),
    COMPUTED("state", TEXT, get_state, "whole, in part, left out, or for a report, fails"),
    COMPUTED("rows", INTEGER, get_rows, "how many were saved"),
    COMPUTED("note", TEXT, get_note, "how to save the rest, or the report's message"),
    {0},
};

const struct table saved_contents_table = {
    "saved_contents",
    "What a [saved profile](saved.md) holds of each table and report. A recording has no rows here.",
    {{columns}},
    .next = next_table,
    .is_never_saved = true,
};
