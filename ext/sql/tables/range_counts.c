#include "counts/range_counts.h"

#include "sql/tables/shared_columns.h"

static void *locate_start(struct scan *scan)
{
    return ((struct range_count *)scan->row)->key.start;
}

static void *locate_end(struct scan *scan)
{
    return ((struct range_count *)scan->row)->key.end;
}

#define FIELD(name, description) MEMBER(#name, INTEGER, struct range_count, name, description)

static const struct column start_column[] = {
    MEMBER("start_address", INTEGER, struct place, address, "the first instruction"), {0}};
static const struct column end_column[] = {
    MEMBER("end_address", INTEGER, struct place, address, "the last instruction"), {0}};

static const struct column columns[] = {
    FIELD(next_address, "the instruction after the last"),
    FIELD(instructions, "how many the range has"),
    FIELD(executions, "how often it ran"),
    FIELD(fallthroughs,
          "how often a trace went on at `next_address`; a range of a branch stack always ends in a taken branch"),
    FIELD(cycles, "the sum over its executions"),
    {0},
};

const struct table range_counts_table = {
    "range_counts",
    "Code that ran straight through: between two entries of a branch stack, or up to a branch in a trace, taken or "
    "not.",
    {{event_column}, {symbol_columns, locate_start}, {start_column, locate_start}, {end_column, locate_end}, {columns}},
    .source = &range_counts,
};
