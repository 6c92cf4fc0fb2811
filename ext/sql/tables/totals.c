// Counts summed to exactly the rows of a report, which takes SQLite's GROUP BY longer than counting the samples does.
#include "counts/memory_counts.h"
#include "sql/tables/shared_columns.h"

struct total {
    struct total_key {
        const struct event *event;
        uint64_t columns; // a hash of the others, since equal names may lie in different places
    } key;
    struct measures sums;
    const char *dso, *symbol;
    union {
        struct {
            const char *file;
            int64_t line;
        };
        const struct data_source *source;
    };
};
ASSERT_KEY(struct total_key, event, columns);

// `detail` stands for the columns besides the function's. NULL if the task failed.
static struct total *add_to_total(struct tally *totals, const struct event *event, struct place *place, uint64_t detail,
                                  const struct measures *sums, struct task *task)
{
    static const struct tally_kind kind = {TALLY_LAYOUT(struct total, sums, sums)};
    if (!place_with_symbol(place, task))
        return NULL;
    uint64_t columns = hash_text(place->symbol, hash_mix(hash_text(place->dso_name, hash_mix(detail, 1)), 2));
    return tally_add(&totals->entries, &kind, &(struct total){{event, columns}, *sums, place->dso_name, place->symbol});
}

static bool build_symbol_totals(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &symbol_counts, task);
    LOCAL_TALLY(totals);
    if (!counts)
        return false;
    rows_each (const struct sample_count, count, counts)
        if (!add_to_total(&totals, count->key.event, count->place, 0, &count->sums, task))
            return false;
    return tally_move_to_rows(&totals, rows);
}

static bool build_line_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &place_counts, task);
    LOCAL_TALLY(totals);
    if (!counts || !sample_counts_prepare(recording, counts, NEEDS_LINES | NEEDS_SYMBOLS, task))
        return false;
    rows_each (const struct sample_count, count, counts) {
        struct place *place = place_with_line(count->place, task);
        uint64_t line = hash_mix(hash_text(place->source_file, 0), place->source_line);
        struct total *total = add_to_total(&totals, count->key.event, place, line, &count->sums, task);
        if (!total)
            return false;
        total->file = place->source_file;
        total->line = place->source_line;
    }
    return tally_move_to_rows(&totals, rows);
}

static bool build_memory_totals(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &memory_symbol_counts, task);
    LOCAL_TALLY(totals);
    if (!counts)
        return false;
    rows_each (const struct memory_count, count, counts) {
        const struct data_source *source = &count->key.source;
        uint64_t level = hash_text(source->level, hash_mix(hash_text(source->op, 0), 1));
        level = hash_mix(hash_mix(level, source->hit), source->remote);
        struct total *total = add_to_total(&totals, count->key.event, count->place, level, &count->sums, task);
        if (!total)
            return false;
        total->source = source;
    }
    return tally_move_to_rows(&totals, rows);
}

LOCATOR(locate_sums, total, &row->sums)
LOCATOR(locate_source, total, row->source)

static const struct column function_columns[] = {
    MEMBER("dso", TEXT, struct total, dso, "the binary's short name"),
    MEMBER("symbol", TEXT, struct total, symbol, "the function, demangled"),
    {0},
};

static const struct column line_columns[] = {
    MEMBER("source_file", TEXT, struct total, file, "the source file of the innermost inlined code"),
    MEMBER("source_line", INTEGER, struct total, line, "its line"),
    {0},
};

static const struct column level_columns[] = {
    MEMBER("mem_op", TEXT, struct data_source, op, "as in `samples`"),
    MEMBER("mem_level", TEXT, struct data_source, level, "likewise"),
    MEMBER("mem_hit", INTEGER, struct data_source, hit, "likewise"),
    MEMBER("mem_remote", INTEGER, struct data_source, remote, "likewise"),
    {0},
};

const struct table symbol_totals_table = {
    "symbol_totals",
    "`symbol_counts` summed by event and the names of the binary and the function.",
    {{event_column}, {function_columns}, {measure_columns, locate_sums}},
    .source = &(const struct row_source){sizeof(struct total), build_symbol_totals},
};

const struct table line_counts_table = {
    "line_counts",
    "`samples` counted by event, binary, function and source line.",
    {{event_column}, {function_columns}, {line_columns}, {measure_columns, locate_sums}},
    .source = &(const struct row_source){sizeof(struct total), build_line_counts},
};

const struct table memory_totals_table = {
    "memory_totals",
    "`memory_symbol_counts` summed by event, the names of the binary and the function, operation and level.",
    {{event_column}, {function_columns}, {level_columns, locate_source}, {measure_columns, locate_sums}},
    .source = &(const struct row_source){sizeof(struct total), build_memory_totals},
};
