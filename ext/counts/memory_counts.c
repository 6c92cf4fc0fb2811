#include "counts/memory_counts.h"

#include "streams/trace_stream.h"

struct source_tally {
    struct source_key {
        struct location code;
        int64_t data_src, event;
    } key;
    struct measures sums;
};
ASSERT_KEY(struct source_key, code, data_src, event);

struct data_source_tally {
    struct data_source_key {
        struct source_key source;
        struct location data;
    } key;
    struct measures sums;
};
ASSERT_KEY(struct data_source_key, source, data);

bool recording_may_have_memory_samples(struct recording *recording, struct task *task)
{
    return recording_has_field(recording, PERF_SAMPLE_DATA_SRC) || recording_trace(recording, TRACE_OF_SAMPLES, task);
}

ALWAYS_INLINE void count_sources(struct sample_stream *stream, struct map *entries, bool by_data)
{
    const struct event *event = NULL;
    bool is_always_exact = false;
    for (const struct sample *sample = &stream->sample; sample_stream_next(stream);) {
        if (!is_memory_sample(sample))
            continue;
        if (!sample->has_exact_ip && sample->event != event) {
            event = sample->event;
            is_always_exact = event_is_always_exact(stream->recording, event);
        }
        struct data_source_key key = {.source = {sample_location(stream), sample->data_src, sample->event->index}};
        if (by_data)
            key.data = sample_data_access(stream).data;
        char *entry = by_data ? (char *)tally_put(struct data_source_tally, entries, &key)
                              : (char *)tally_put(struct source_tally, entries, &key.source);
        if (!entry)
            return;
        measures_count((struct measures *)(entry + (by_data ? sizeof key : sizeof key.source)), sample,
                       sample->has_exact_ip || is_always_exact);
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

static const struct tally_kind by_row = {TALLY_LAYOUT(struct memory_count, sums, sums)};

static struct memory_count_key row_key(const struct recording *recording, const struct source_key *source,
                                       const void *where, uint64_t detail)
{
    return (struct memory_count_key){recording->file->events.items[source->event], where, detail,
                                     data_source_decode(source->data_src)};
}

static bool count_in_order(struct tally *tally, const struct tally_kind *kind, struct recording *recording,
                           struct task *task)
{
    return tally_count(tally, kind, recording, task) && tally_sort_by_code(tally, kind->entry_size);
}

static bool build_memory_symbol_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind kind = {TALLY_LAYOUT(struct source_tally, sums, sums), count_by_source};
    LOCAL_TALLY(tally);
    LOCAL_TALLY(merged);
    if (recording_may_have_memory_samples(recording, task) && !count_in_order(&tally, &kind, recording, task))
        return false;
    rows_each (const struct source_tally, entry, &tally.entries) {
        struct place place = place_make(entry->key.code, PLACE_OF_CODE);
        if (!place_with_symbol(&place, task))
            return false;
        struct memory_count row = {row_key(recording, &entry->key, place.dso, place.symbol_address), entry->sums};
        struct memory_count *sum = tally_add(&merged.entries, &by_row, &row);
        if (sum && !sum->place)
            sum->place = place_at(entry->key.code, PLACE_OF_CODE);
    }
    return tally_move_to_rows(&merged, rows);
}

static bool prepare_types(const struct tally *tally, struct recording *recording, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads, .needs = NEEDS_TYPES};
    rows_each (const struct data_source_tally, entry, &tally->entries)
        preparation_add_once(&preparation, place_as_seen(entry->key.source.code, task), task);
    return preparation_run(&preparation, task);
}

static bool build_memory_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind kind = {TALLY_LAYOUT(struct data_source_tally, sums, sums),
                                           count_by_source_and_data};
    LOCAL_TALLY(tally);
    LOCAL_TALLY(merged);
    if (recording_may_have_memory_samples(recording, task) &&
        !(recording_add_static_layers(recording, task) && count_in_order(&tally, &kind, recording, task) &&
          prepare_types(&tally, recording, task)))
        return false;
    rows_each (const struct data_source_tally, entry, &tally.entries) {
        struct place *place = place_as_seen(entry->key.source.code, task);
        struct data_access access = {.data = entry->key.data};
        const struct typing *typing = place ? place_typing_for(place, &access, task) : NULL;
        if (!typing || !task_continues(task, "finding types", -1))
            return false;
        struct memory_count row = {row_key(recording, &entry->key.source, place, typing_hash(typing)), entry->sums,
                                   place, typing};
        tally_add(&merged.entries, &by_row, &row);
    }
    return tally_move_to_rows(&merged, rows);
}

const struct row_source memory_counts = {sizeof(struct memory_count), build_memory_counts};
const struct row_source memory_symbol_counts = {sizeof(struct memory_count), build_memory_symbol_counts};
