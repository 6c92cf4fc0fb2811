#include "counts/allocation_counts.h"

#include "counts/tally.h"
#include "perfdata/tracepoints.h"

// Those of one event. `call_site` has no size if the event is no allocation.
struct allocation_fields {
    struct tracepoint_field call_site, pointer, requested, allocated, flags;
};

static struct allocation_fields fields_of_event(struct perf_file *file, const struct event *event, struct task *task)
{
    // Before Linux 6.1, allocations on a given node had tracepoints of their own.
    static const char *const names[] = {"kmem:kmalloc", "kmem:kmem_cache_alloc", "kmem:kmalloc_node",
                                        "kmem:kmem_cache_alloc_node"};
    const char *name = tracepoint_name(file, event, task);
    for (size_t i = 0; i < LENGTH(names) && (event->sample_type & PERF_SAMPLE_RAW); i++)
        if (same_text(name, names[i]))
            return (struct allocation_fields){
                tracepoint_field(file, event, "call_site", task), tracepoint_field(file, event, "ptr", task),
                tracepoint_field(file, event, "bytes_req", task), tracepoint_field(file, event, "bytes_alloc", task),
                tracepoint_field(file, event, "gfp_flags", task)};
    return (struct allocation_fields){0};
}

static void count_allocation(struct sample_stream *stream, const struct allocation_fields *fields, struct map *entries)
{
    const struct sample *sample = &stream->sample;
    bool big_endian = stream->recording->file->source.big_endian;
    uint64_t call_site = tracepoint_number(&fields->call_site, sample->raw, big_endian);
    struct allocation_key key = {sample->event, (int64_t)call_site,
                                 resolve_code(&stream->resolver, NULL, sample->moment, MODE_KERNEL, call_site),
                                 tracepoint_number(&fields->flags, sample->raw, big_endian)};
    struct allocation_count *count = tally_put(struct allocation_count, entries, &key);
    if (!count)
        return;
    // A sample of an event that was sampled stands for its period.
    uint64_t weight = sample->period;
    if (fields->pointer.size && !tracepoint_number(&fields->pointer, sample->raw, big_endian)) {
        count->failures += weight;
        return;
    }
    count->allocations += weight;
    count->bytes_requested += weight * tracepoint_number(&fields->requested, sample->raw, big_endian);
    count->bytes_allocated += weight * tracepoint_number(&fields->allocated, sample->raw, big_endian);
}

static void count_allocations(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct allocation_fields *by_event = stream->context;
    for (struct record record; task_ok(stream->task) && record_read(&stream->reader, &record);) {
        const struct event *event = record.type == PERF_RECORD_SAMPLE ? event_of_sample(stream, &record) : NULL;
        if (event && by_event[event->index].call_site.size && sample_stream_parse(stream, event, &record) &&
            sample_is_selected(stream))
            count_allocation(stream, &by_event[event->index], entries);
    }
}

static const char *spell_flags(struct pool *pool, const struct flag_words *words, uint64_t flags)
{
    if (!words)
        return NULL;
    LOCAL_TEXT(text);
    flag_words_spell(words, flags, &text);
    return pool_intern(pool, text_string(&text), text.count);
}

static bool build_allocation_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_VECTOR(struct allocation_fields, by_event);
    bool has_allocations = false;
    vector_each (event, &recording->file->events) {
        if (!vector_push(&by_event, fields_of_event(recording->file, *event, task)))
            return false;
        has_allocations |= vector_last(&by_event)->call_site.size > 0;
    }
    if (!has_allocations)
        return true;
    const struct tally_kind kind = {TALLY_LAYOUT(struct allocation_count, allocations, bytes_allocated),
                                    count_allocations, .context = by_event.items};
    LOCAL_TALLY(tally);
    if (!tally_count(&tally, &kind, recording, task) || !tally_move_to_rows(&tally, rows))
        return false;
    rows_each (struct allocation_count, count, rows) {
        count->place = place_at(count->key.location, PLACE_OF_RETURN);
        count->flag_words =
            spell_flags(&recording->pool, by_event.items[count->key.event->index].flags.words, count->key.flags);
    }
    return true;
}

const struct row_source allocation_counts = {sizeof(struct allocation_count), build_allocation_counts};
