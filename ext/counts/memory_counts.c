#include "counts/memory_counts.h"

#include "streams/trace_stream.h"

struct source_tally {
    struct source_key {
        struct location code;
        int64_t data_src, event;
    } key;
    struct measures sums;
};

struct data_source_tally {
    struct data_source_key {
        struct source_key source;
        struct location data;
    } key;
    struct measures sums;
};

bool recording_may_have_memory_samples(struct recording *recording, struct task *task)
{
    return recording_has_field(recording, PERF_SAMPLE_DATA_SRC) || recording_trace(recording, AUXTRACE_ARM_SPE, task);
}

ALWAYS_INLINE void count_sources(struct sample_stream *stream, struct map *entries, bool by_data)
{
    for (const struct sample *sample = &stream->sample; sample_stream_next(stream);) {
        if (!is_memory_sample(sample))
            continue;
        struct data_source_key key = {.source = {sample_location(stream), sample->data_src, sample->event->index}};
        if (by_data)
            key.data = sample_data_access(stream).data;
        char *entry = by_data ? (char *)tally_put(struct data_source_tally, entries, &key)
                              : (char *)tally_put(struct source_tally, entries, &key.source);
        if (!entry)
            return;
        measures_count((struct measures *)(entry + (by_data ? sizeof key : sizeof key.source)), sample,
                       sample->has_exact_ip || sample_is_exact(stream->recording, sample));
    }
}

static void count_by_source(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    count_sources(stream, entries, false);
}

static void count_by_source_and_data(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    count_sources(stream, entries, true);
}

// Encodings that give the same words share a row.
struct memory_row {
    struct memory_row_key {
        int64_t event;
        const void *where;
        uint64_t detail;
        struct data_source source;
    } key;
    struct memory_count row;
};
typedef MAP(struct memory_row) memory_rows;

static void add_to_row(memory_rows *merged, const struct source_key *source, const void *where, uint64_t detail,
                       const struct sample_count *count)
{
    struct memory_row_key key = {source->event, where, detail, data_source_decode(source->data_src)};
    struct memory_row *entry = map_put(merged, &key);
    if (entry && entry->row.count.event)
        measures_add(&entry->row.count.sums, &count->sums);
    else if (entry)
        entry->row = (struct memory_count){*count, key.source};
}

static bool move_to_rows(const memory_rows *merged, struct rows *rows, struct task *task)
{
    vector_each (entry, merged)
        rows_add(rows, entry->row);
    return task_ok(task);
}

static bool build_memory_symbol_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind kind = {sizeof(struct source_key), MEASURE_COUNT, sizeof(struct source_tally),
                                           .count = count_by_source};
    LOCAL_TALLY(tally);
    memory_rows merged CLEANUP(map_free) = {0};
    if (recording_may_have_memory_samples(recording, task) && !tally_count(&tally, &kind, recording, task))
        return false;
    rows_each (const struct source_tally, entry, &tally.entries) {
        struct sample_count count = {recording->file->events.items[entry->key.event],
                                     .place = place_at(entry->key.code, PLACE_OF_CODE), .sums = entry->sums};
        if (!count.place || !place_with_symbol(count.place, task))
            return false;
        add_to_row(&merged, &entry->key, count.place->dso, count.place->symbol_address, &count);
    }
    return move_to_rows(&merged, rows, task);
}

static bool build_memory_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind kind = {sizeof(struct data_source_key), MEASURE_COUNT,
                                           sizeof(struct data_source_tally), .count = count_by_source_and_data};
    LOCAL_TALLY(tally);
    memory_rows merged CLEANUP(map_free) = {0};
    if (recording_may_have_memory_samples(recording, task) &&
        !(recording_add_static_layers(recording, task) && tally_count(&tally, &kind, recording, task)))
        return false;
    rows_each (const struct data_source_tally, entry, &tally.entries) {
        struct sample_count count = {recording->file->events.items[entry->key.source.event],
                                     .place = place_as_seen(entry->key.source.code, task), .sums = entry->sums};
        count.typing =
            count.place ? place_typing_for(count.place, &(struct data_access){.data = entry->key.data}, task) : NULL;
        if (!count.typing || !task_continues(task, "finding types", -1))
            return false;
        add_to_row(&merged, &entry->key.source, count.place, typing_hash(count.typing), &count);
    }
    return move_to_rows(&merged, rows, task);
}

const struct row_source memory_counts = {sizeof(struct memory_count), build_memory_counts};
const struct row_source memory_symbol_counts = {sizeof(struct memory_count), build_memory_symbol_counts};
