// Samples counted by source line.
#include "counts/sample_counts.h"
#include "sql/tables/shared_columns.h"

struct line_count {
    struct line_count_key {
        const struct event *event;
        uint64_t names; // a hash of the three below, since equal names may lie in different places
        int64_t line;
    } key;
    struct measures sums;
    const char *dso, *symbol, *file;
};
ASSERT_KEY(struct line_count_key, event, names, line);

static const struct tally_kind by_line = {TALLY_LAYOUT(struct line_count, sums, sums)};

static bool build_line_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &place_counts, task);
    LOCAL_TALLY(lines);
    if (!counts || !sample_counts_prepare(recording, counts, NEEDS_LINES | NEEDS_SYMBOLS, task))
        return false;
    rows_each (const struct sample_count, count, counts) {
        struct place *place = count->place;
        if (!place_with_symbol(place, task) || !place_with_line(place, task))
            return false;
        uint64_t names = hash_text(place->dso_name, 0);
        names = hash_text(place->symbol, hash_mix(names, 1));
        names = hash_text(place->source_file, hash_mix(names, 2));
        struct line_count row = {{count->key.event, names, place->source_line},
                                 count->sums,
                                 place->dso_name,
                                 place->symbol,
                                 place->source_file};
        if (!tally_add(&lines.entries, &by_line, &row))
            return false;
    }
    return tally_move_to_rows(&lines, rows);
}

static const struct row_source line_counts = {sizeof(struct line_count), build_line_counts};

static void *locate_sums(struct scan *scan)
{
    return &((struct line_count *)scan->row)->sums;
}

static const struct column columns[] = {
    MEMBER("dso", TEXT, struct line_count, dso, "the binary's short name"),
    MEMBER("symbol", TEXT, struct line_count, symbol, "the function, demangled"),
    MEMBER("source_file", TEXT, struct line_count, file, "the source file of the innermost inlined code"),
    MEMBER("source_line", INTEGER, struct line_count, key.line, "its line"),
    {0},
};

const struct table line_counts_table = {
    "line_counts",
    "`samples` counted by event, binary, function and source line.",
    {{event_column}, {columns}, {measure_columns, locate_sums}},
    .source = &line_counts,
};
