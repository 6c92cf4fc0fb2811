// A thread is mostly sampled many times in a row. This steps through the samples that follow a stream's current one
// and differ from it only in address, time, period and call chain, at a third of the cost of parsing them whole.
#pragma once

#include "streams/sample_stream.h"

struct sample_run {
    const uint8_t *at, *end; // what is left of the reader's window
    const uint8_t *first;    // the record that the others must be like
    size_t head_size, id_distance, period_distance, ip_distance;
    bool has_chains;
    uint64_t since, until; // while the thread keeps its name and its address space

    uint64_t ip, time, period; // of the sample that was last stepped to
};

// False if the samples must be read one by one. The current one's thread and process must have been resolved.
ALWAYS_INLINE bool sample_run_start(struct sample_run *run, const struct sample_stream *stream)
{
    const struct record_reader *reader = &stream->reader;
    const struct resolver *resolver = &stream->resolver;
    const struct event *event = stream->sample.event;
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME, fields = event->sample_type;
    if ((fields & needed) != needed || (fields & ~(HEAD_FIELDS | PERF_SAMPLE_CALLCHAIN)) || event->is_off_cpu ||
        stream->selector || stream->traced || !stream->recording->file->is_timed ||
        reader->source->big_endian != HOST_IS_BIG_ENDIAN || reader->position >= reader->stop)
        return false;
    size_t ip_distance = fields & PERF_SAMPLE_IDENTIFIER ? 8 : 0;
    *run = (struct sample_run){
        .at = reader->at,
        .end = reader->at + smaller(reader->end - reader->at, reader->stop - reader->position),
        .first = reader->at - (reader->position - stream->sample.id),
        .head_size = event->head_size,
        .ip_distance = ip_distance,
        // Without an id, the thread is compared twice.
        .id_distance = stream->id_distance < event->head_size ? stream->id_distance : ip_distance + 8,
        .period_distance = fields & PERF_SAMPLE_PERIOD ? event->head_size - 8 : 0,
        .has_chains = fields & PERF_SAMPLE_CALLCHAIN,
        .since = larger(resolver->thread.since, resolver->process.since),
        .until = smaller(resolver->thread.until, resolver->process.until),
        .period = stream->sample.period,
    };
    return true;
}

ALWAYS_INLINE uint64_t sample_word(const uint8_t *record, size_t distance)
{
    return load_u64(record + RECORD_HEADER_SIZE + distance, HOST_IS_BIG_ENDIAN);
}

// False at the first record that is anything else, damaged ones included.
ALWAYS_INLINE bool sample_run_next(struct sample_run *run)
{
    const uint8_t *record = run->at;
    const size_t thread_distance = run->ip_distance + 8, time_distance = run->ip_distance + 16;
    size_t left = run->end - record, size = RECORD_HEADER_SIZE + run->head_size + 8 * run->has_chains;
    if (left < size || memcmp(record, run->first, offsetof(struct perf_event_header, size)) != 0)
        return false;
    if (run->has_chains)
        size += 8 * smaller(sample_word(record, run->head_size), UINT16_MAX);
    uint64_t time = sample_word(record, time_distance);
    if (size > left || size != load_u16(record + offsetof(struct perf_event_header, size), HOST_IS_BIG_ENDIAN) ||
        sample_word(record, thread_distance) != sample_word(run->first, thread_distance) ||
        sample_word(record, run->id_distance) != sample_word(run->first, run->id_distance) || time < run->since ||
        time > run->until)
        return false;
    run->ip = sample_word(record, run->ip_distance);
    run->time = time;
    if (run->period_distance)
        run->period = sample_word(record, run->period_distance);
    run->at += size;
    return true;
}

// Moves the stream past the samples that were stepped through.
ALWAYS_INLINE void sample_run_finish(const struct sample_run *run, struct sample_stream *stream)
{
    stream->reader.position += run->at - stream->reader.at;
    stream->reader.at = run->at;
}
