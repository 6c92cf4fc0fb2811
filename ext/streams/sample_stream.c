#include "streams/sample_stream.h"

#include "streams/sampler.h"
#include "streams/trace_stream.h"

void sample_stream_open_unfiltered(struct sample_stream *stream, struct recording *recording, struct slice slice,
                                   struct task *task)
{
    *stream = (struct sample_stream){.recording = recording,
                                     .task = task,
                                     .id_distance = event_id_distance(recording->file, true),
                                     .trace_filter = TRACE_FILTER_NONE};
    stream->trace_filter.first_id = (int64_t)slice.first;
    stream->trace_filter.last_id = slice.stop > INT64_MAX ? INT64_MAX : (int64_t)slice.stop - 1;
    record_reader_open(&stream->reader, &recording->file->source, slice.first, slice.stop, task);
}

void sample_stream_open(struct sample_stream *stream, struct recording *recording, struct slice slice,
                        struct task *task)
{
    bool has_filters = recording->selection->is_set;
    if (has_filters && !recording_timeline(recording, task))
        slice = (struct slice){0};
    sample_stream_open_unfiltered(stream, recording, slice, task);
    if (!has_filters || !resolver_open(&stream->resolver, recording, task) || !recording->selector)
        return;
    stream->selector = recording->selector;
    if (stream->reader.position < stream->selector->first_position)
        stream->reader.position = stream->selector->first_position;
    if (stream->reader.stop > stream->selector->stop_position)
        stream->reader.stop = stream->selector->stop_position;
}

void sample_stream_close(struct sample_stream *stream)
{
    record_reader_close(&stream->reader);
    map_free(&stream->totals);
    trace_stream_free(stream->traced);
}

bool sample_stream_next_member(struct sample_stream *stream)
{
    const struct perf_file *file = stream->recording->file;
    while (stream->next_member < stream->member_count) {
        size_t member = stream->next_member++;
        // Each thread has its own copy of an inherited counter, under one id.
        struct counter_key key = {.tid = stream->leader.event->is_inherited ? stream->leader.tid : 0};
        uint64_t total;
        sample_counter(&stream->leader, member, file->source.big_endian, &key.id, &total);
        const struct event *event = pointer_map_get(&file->events_by_id, key.id);
        struct counter_total *counter = event ? map_put(&stream->totals, &key) : NULL;
        if (!counter || total == counter->total)
            continue;
        stream->sample = stream->leader;
        stream->sample.event = event;
        stream->sample.id += (int64_t)member;
        stream->sample.period = (int64_t)(total > counter->total ? total - counter->total : total);
        stream->sample.has_exact_ip &= event == stream->leader.event;
        stream->needs_reset = true;
        counter->total = total;
        return true;
    }
    return false;
}

bool sample_stream_finish_off_cpu(struct sample_stream *stream)
{
    const struct source *source = &stream->recording->file->source;
    stream->needs_reset = true;
    return sample_finish_off_cpu(&stream->sample, source->big_endian) ||
           source_fail_at(source, stream->sample.id, "the off-CPU sample is too short for its stack", stream->task);
}

bool recording_has_field(const struct recording *recording, uint64_t field)
{
    vector_each (event, &recording->file->events)
        if ((*event)->sample_type & field)
            return true;
    return false;
}

bool samples_are_independent(const struct recording *recording)
{
    return !recording_has_field(recording, PERF_SAMPLE_READ);
}

bool recording_has_data_addresses(struct recording *recording, struct task *task)
{
    return recording_has_field(recording, PERF_SAMPLE_ADDR) || recording_trace(recording, TRACE_OF_SAMPLES, task);
}

bool slice_around(struct recording *recording, int64_t low, int64_t high, struct slice *slice, struct task *task)
{
    *slice = (struct slice){0, high < 0 ? 0 : (uint64_t)high + 1};
    if (low >= FIRST_TRACE_ID)
        slice->first = low;
    if (low <= 0 || low >= FIRST_TRACE_ID || !samples_are_independent(recording))
        return true;
    const struct timeline *timeline = recording_timeline(recording, task);
    size_t earlier = timeline ? numbers_count_up_to(&timeline->checkpoints, low) : 0;
    slice->first = earlier ? timeline->checkpoints.items[earlier - 1] : 0;
    return timeline;
}

static bool is_fault(const struct event *event)
{
    return event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
           event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
           event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

bool event_is_always_exact(const struct recording *recording, const struct event *event)
{
    if (event->is_only_read)
        return false;
    if (event->type == PERF_TYPE_RAW)
        return event->config & recording_sampler(recording)->marked_event_bit;
    return is_fault(event) || event_is_software(event, PERF_COUNT_SW_ALIGNMENT_FAULTS) ||
           event_is_software(event, PERF_COUNT_SW_EMULATION_FAULTS) || event->type == PERF_TYPE_TRACEPOINT ||
           event->is_off_cpu;
}

bool sample_is_exact(const struct recording *recording, const struct sample *sample)
{
    return sample->has_exact_ip || event_is_always_exact(recording, sample->event);
}

struct data_access sample_data_access(struct sample_stream *stream)
{
    enum { LONGEST_INSTRUCTION = 15, PAGE = 4096 };
    const struct sample *sample = &stream->sample;
    uint64_t address = sample->data_address, past_ip = address - sample->ip;
    if (sample->data_address == UNKNOWN)
        return (struct data_access){0};
    if (is_fault(sample->event) && (!past_ip || (past_ip < LONGEST_INSTRUCTION && address % PAGE == 0)))
        return (struct data_access){.is_fetch = true};
    return (struct data_access){resolve_static_data(&stream->resolver, sample_space(stream), sample->moment, address),
                                false};
}
