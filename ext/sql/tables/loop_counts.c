#include "counts/loop_counts.h"

#include "sql/tables/shared_columns.h"

LOCATOR(locate_head, loop_count, row->head)

// As in `addr_to` of `branches`.
static union cell get_head(void *object, struct scan *scan)
{
    struct place *place = object;
    place_with_label(place, scan->task);
    return text_cell(place->is_local_entry ? place->symbol : place->label);
}

static const struct column head_column[] = {COMPUTED("head", TEXT, get_head, "the same place as `symbol+0x1c`"), {0}};

#define FIELD(name, description) MEMBER(#name, INTEGER, struct loop_count, name, description)

static const struct column columns[] = {
    FIELD(tail_address, "its last jump back"),
    FIELD(back_branches, "how often it jumped back to its head"),
    FIELD(iterations, "how often its head ran"),
    FIELD(entries, "how often it was entered from outside"),
    {0},
};

const struct table loop_counts_table = {
    "loop_counts",
    "Loops, by the place of their head: the target of a backward jump within one function.",
    {{event_column}, {place_columns, locate_head}, {head_column, locate_head}, {columns}},
    .source = &loop_counts,
};
