// Memory samples counted by the source of their data.
#include "counts/memory_counts.h"

#include "sql/tables/shared_columns.h"
#include "streams/sampler.h"

static struct memory_count *row_of(struct scan *scan)
{
    return scan->row;
}

static void *locate_place(struct scan *scan)
{
    return row_of(scan)->place;
}

static void *locate_typing(struct scan *scan)
{
    return (void *)row_of(scan)->typing;
}

static void *locate_source(struct scan *scan)
{
    return &row_of(scan)->key.source;
}

static void *locate_sums(struct scan *scan)
{
    return &row_of(scan)->sums;
}

const struct table memory_counts_table = {
    "memory_counts",
    "The samples that have a `mem_op` or `mem_level`, counted by event, place, type and the `mem_` columns.",
    {{event_column},
     {place_columns, locate_place},
     {type_columns, locate_typing},
     {type_reason_column, locate_typing},
     {data_source_columns, locate_source},
     {measure_columns, locate_sums}},
    .source = &memory_counts,
};

const struct table memory_symbol_counts_table = {
    "memory_symbol_counts",
    "The same samples counted by event, function and the `mem_` columns, which needs no debug information.",
    {{event_column},
     {symbol_columns, locate_place},
     {data_source_columns, locate_source},
     {measure_columns, locate_sums}},
    .source = &memory_symbol_counts,
};

static bool build_note(struct recording *recording, struct rows *rows, struct task *task)
{
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open_unfiltered(
        &stream, recording, recording_may_have_memory_samples(recording, task) ? WHOLE_RECORDING : (struct slice){0},
        task);
    while (sample_stream_next(&stream))
        if (is_memory_sample(&stream.sample))
            return true;
    const char *command = recording_sampler(recording)->memory_command;
    const char *note =
        "this recording has no memory samples, and names no PMU that is known to take them; for the types "
        "that a program touches, record with: perf record -e page-faults -c 1 -d";
    if (command)
        note = pool_format(&recording->pool, "this recording has no memory samples; record them with: %s", command);
    return task_ok(task) && rows_add(rows, note);
}

static const struct column note_column[] = {
    {"note", "what is lacking, and the command that records it", COLUMN_TEXT, 0, NULL}, {0}};

const struct table memory_note_table = {
    "memory_note",
    "One row if the recording has no memory samples, and else none. The memory reports fail with it.",
    {{note_column}},
    .source = &(const struct row_source){sizeof(const char *), build_note},
};
