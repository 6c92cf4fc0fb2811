#include "counts/own_lines.h"
#include "sql/tables/shared_columns.h"

#define FIELD(name, type, description) MEMBER(#name, type, struct own_line_count, name, description)

static const struct column columns[] = {
    FIELD(dso, TEXT, "the binary's short name"),
    FIELD(function, TEXT, "the function that has the line, whether it was inlined or not"),
    FIELD(source_file, TEXT, "its file"),
    FIELD(source_line, INTEGER, "the line"),
    FIELD(written_by, TEXT, "program; or package or system, for samples with no line of the program's in sight"),
    FIELD(callee, TEXT, "the library's function that the line was running; NULL for samples in the line itself"),
    FIELD(samples, INTEGER, "how many samples"),
    FIELD(period, INTEGER, "the sum of their periods"),
    {0},
};

const struct table own_line_counts_table = {
    "own_line_counts",
    "`samples` counted by event and by the program's own line, which is charged with the library code that it inlines "
    "or calls; see [Stacks](stacks.md).",
    {{event_column}, {columns}},
    .source = &own_line_counts};
