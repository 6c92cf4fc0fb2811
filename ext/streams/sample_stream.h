// The samples of a recording, in the order of the file, and then those of its trace.
#pragma once

#include "streams/selector.h"
#include "symbols/place.h"
#include "trace/trace.h"

// A range of sample ids; `first` is 0, a checkpoint, or any id in the trace.
struct slice {
    uint64_t first, stop;
};

#define WHOLE_RECORDING ((struct slice){0, UINT64_MAX})

struct counter_total {
    struct counter_key {
        uint64_t id;
        int64_t tid;
    } key;
    uint64_t total;
};
ASSERT_KEY(struct counter_key, id, tid);

struct sample_stream {
    struct recording *recording;
    struct task *task;
    struct record_reader reader;
    struct sample sample;            // the current one
    struct resolver resolver;        // opened by whoever needs it
    const struct selector *selector; // NULL if every sample is wanted

    size_t id_distance;
    struct recent_event {
        uint64_t id;
        const struct event *event;
    } recent_events[32];

    // A sample that read a group stands for one sample of each member that advanced.
    struct sample leader;
    size_t next_member, member_count;
    bool needs_reset; // `sample` has fields that are not those of its event
    MAP(struct counter_total) totals;

    struct trace_filter trace_filter;
    bool has_instruction_samples; // false for those who take a trace step by step, or not at all
    struct trace_gaps *gaps;      // where to count them, or NULL
    struct trace_stream *traced;
    const void *context; // see struct tally_kind
};

// The first gives the samples that the recording's filters select, and the second all of them.
void sample_stream_open(struct sample_stream *stream, struct recording *recording, struct slice slice,
                        struct task *task);
void sample_stream_open_unfiltered(struct sample_stream *stream, struct recording *recording, struct slice slice,
                                   struct task *task);
void sample_stream_close(struct sample_stream *stream);
bool sample_stream_next_member(struct sample_stream *stream);
bool sample_stream_finish_off_cpu(struct sample_stream *stream);
bool sample_stream_next_traced(struct sample_stream *stream);
// Whether reading can start at a checkpoint: a group's periods depend on all the samples before.
bool samples_are_independent(const struct recording *recording);
// The least slice that holds the ids from `low` to `high`.
bool slice_around(struct recording *recording, int64_t low, int64_t high, struct slice *slice, struct task *task);

// Through a copy, so that the caller's record can stay in registers.
ALWAYS_INLINE const struct event *event_of_record_copy(const struct perf_file *file, struct record record)
{
    return event_of_record(file, &record);
}

ALWAYS_INLINE const struct event *event_of_sample(struct sample_stream *stream, const struct record *record)
{
    const struct perf_file *file = stream->recording->file;
    if (file->events.count == 1)
        return file->events.items[0];
    if (record->body.size < stream->id_distance + 8)
        return event_of_record_copy(file, *record);
    uint64_t id = load_u64(record->body.data + stream->id_distance, file->source.big_endian);
    struct recent_event *recent = &stream->recent_events[id % LENGTH(stream->recent_events)];
    if (recent->id != id || !recent->event)
        *recent = (struct recent_event){id, event_of_record_copy(file, *record)};
    return recent->event;
}

ALWAYS_INLINE bool events_have_same_fields(const struct event *event, const struct event *other)
{
    return other && event->sample_type == other->sample_type &&
           (event->period == other->period || (event->sample_type & PERF_SAMPLE_PERIOD));
}

// Makes a record the current sample. False on an error.
ALWAYS_INLINE bool sample_stream_parse(struct sample_stream *stream, const struct event *event,
                                       const struct record *record)
{
    struct perf_file *file = stream->recording->file;
    struct sample *sample = &stream->sample;
    if (stream->needs_reset || (event != sample->event && !events_have_same_fields(event, sample->event)))
        sample_reset(sample, event);
    sample->event = event;
    if (!sample_parse(sample, record, file->source.big_endian))
        return source_fail_at(&file->source, record->position, "the sample is too short for its fields", stream->task);
    sample->moment = file->is_timed ? (uint64_t)sample->time : record->position;
    return true;
}

static inline struct occasion sample_occasion(const struct sample *sample)
{
    return (struct occasion){sample->pid, sample->tid, sample->cpu, sample->time, sample->moment};
}

// Whether the filters select the current sample.
ALWAYS_INLINE bool sample_is_selected(struct sample_stream *stream)
{
    if (__builtin_expect(!stream->selector, true))
        return true;
    struct occasion occasion = sample_occasion(&stream->sample);
    return selector_allows(stream->selector, stream->sample.event, &occasion, &stream->resolver);
}

ALWAYS_INLINE bool sample_stream_advance(struct sample_stream *stream, uint64_t source_bits)
{
    struct sample *sample = &stream->sample;
    for (struct record record;;) {
        if (stream->next_member < stream->member_count && sample_stream_next_member(stream))
            return true;
        if (stream->traced || !record_read(&stream->reader, &record))
            return sample_stream_next_traced(stream);
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        const struct event *event = event_of_sample(stream, &record);
        if (!event ||
            (source_bits && sample_lacks_source(event, &record, source_bits, stream->reader.source->big_endian)))
            continue;
        if (!sample_stream_parse(stream, event, &record))
            return false;
        if (event->is_off_cpu)
            return sample_stream_finish_off_cpu(stream);
        if (!sample->counters.size || !(stream->member_count = sample_counter_count(sample)))
            return true;
        stream->leader = *sample;
        stream->next_member = 0;
    }
}

// Unless `source_bits` is 0, this may pass over samples whose data_src has none of them, which spares parsing those.
ALWAYS_INLINE bool sample_stream_next_by_source(struct sample_stream *stream, uint64_t source_bits)
{
    while (sample_stream_advance(stream, source_bits))
        if (sample_is_selected(stream))
            return true;
    return false;
}

// False at the end, and on an error.
ALWAYS_INLINE bool sample_stream_next(struct sample_stream *stream)
{
    return sample_stream_next_by_source(stream, 0);
}

// Whether the ip is known to be the instruction that caused the event.
bool event_is_always_exact(const struct recording *recording, const struct event *event);
bool sample_is_exact(const struct recording *recording, const struct sample *sample);

// These need the stream's resolver to be open.
ALWAYS_INLINE const struct space *sample_space(struct sample_stream *stream)
{
    return resolve_space(&stream->resolver, stream->sample.pid, stream->sample.moment);
}

ALWAYS_INLINE const char *sample_comm(struct sample_stream *stream)
{
    return resolve_comm(&stream->resolver, stream->sample.tid, stream->sample.moment);
}

ALWAYS_INLINE struct location sample_location(struct sample_stream *stream)
{
    return resolve_code(&stream->resolver, sample_space(stream), stream->sample.moment, stream->sample.mode,
                        stream->sample.ip);
}

// Needs recording_add_static_layers too, if the sample has a data address.
struct data_access sample_data_access(struct sample_stream *stream);
bool recording_has_data_addresses(struct recording *recording, struct task *task);
// Whether any event has a PERF_SAMPLE_ field.
bool recording_has_field(const struct recording *recording, uint64_t field);
