#include "streams/trace_stream.h"

#include "trace/turns.h"

const struct trace *recording_trace(struct recording *recording, enum trace_contents contents, struct task *task)
{
    if (!recording_may_have_trace(recording) || !recording_timeline(recording, task))
        return NULL;
    return trace_holds(recording->timeline->trace, contents) ? recording->timeline->trace : NULL;
}

void trace_stream_free(struct trace_stream *traced)
{
    if (!traced)
        return;
    trace_turns_free(traced->turns);
    trace_lane_close(&traced->lane);
    traced_code_close(&traced->code);
    free(traced);
}

// Lets the reader skip what the recording's filters rule out.
static void narrow_filter(struct trace_filter *filter, const struct selector *selector)
{
    const struct intervals *times = &selector->times, *cpus = &selector->selection->cpus;
    if (times->count && (int64_t)times->items[0].first > filter->first_time)
        filter->first_time = (int64_t)times->items[0].first;
    if (times->count && times->items[times->count - 1].last < (uint64_t)filter->last_time)
        filter->last_time = (int64_t)times->items[times->count - 1].last;
    if (filter->cpu == UNKNOWN && cpus->count == 1 && cpus->items->first == cpus->items->last)
        filter->cpu = (int64_t)cpus->items->first;
}

static struct trace_stream *open_traced_part(struct sample_stream *stream, enum trace_contents contents)
{
    if (stream->trace_filter.last_id < FIRST_TRACE_ID || !task_ok(stream->task))
        return NULL;
    const struct trace *trace = recording_trace(stream->recording, contents, stream->task);
    struct trace_stream *traced = trace ? memory_zeroed(1, sizeof *traced) : NULL;
    if (!traced)
        return NULL;
    stream->traced = traced;
    traced->trace = trace;
    traced_code_open(&traced->code, stream->recording, stream->task);
    return traced;
}

static struct trace_stream *traced_part(struct sample_stream *stream, enum trace_contents contents)
{
    if (stream->traced)
        return trace_holds(stream->traced->trace, contents) ? stream->traced : NULL;
    struct trace_stream *traced = open_traced_part(stream, contents);
    if (!traced)
        return NULL;
    if (stream->selector)
        narrow_filter(&stream->trace_filter, stream->selector);
    trace_lane_open(&traced->lane, traced->trace, &traced->code.host, stream->gaps, &stream->trace_filter);
    return traced;
}

void trace_stream_follow_threads(struct sample_stream *stream)
{
    struct trace_stream *traced = open_traced_part(stream, TRACE_OF_STEPS);
    if (traced && trace_needs_merging(traced->trace))
        traced->turns = trace_turns_create(traced->trace, &traced->code.host, &stream->trace_filter);
    else if (traced)
        trace_lane_open(&traced->lane, traced->trace, &traced->code.host, NULL, &stream->trace_filter);
}

bool trace_stream_read_batch(struct sample_stream *stream)
{
    struct trace_stream *traced = traced_part(stream, TRACE_OF_STEPS);
    if (!traced)
        return false;
    traced->next_step = 0;
    if (traced->turns)
        return trace_turns_read(traced->turns, &traced->steps, stream->task);
    return trace_lane_read_steps(&traced->lane, &traced->steps, stream->task);
}

bool trace_stream_read_steps(struct sample_stream *stream)
{
    while (trace_stream_read_batch(stream))
        if (stream->traced->steps.count)
            return true;
    return false;
}

void sample_stream_show(struct sample_stream *stream, const struct trace_context *context, int64_t cpu, int64_t id)
{
    struct sample *sample = &stream->sample;
    if (!sample->is_traced) {
        sample_reset(sample, stream->recording->timeline->trace->event);
        sample->period = sample->has_exact_ip = sample->is_traced = true;
    }
    sample->id = id;
    sample->cpu = cpu;
    sample->pid = context->pid;
    sample->tid = context->tid;
    sample->time = context->time;
    sample->moment = context->moment;
    sample->mode = context->mode;
}

// Decoding an x86 instruction takes longer than all the rest of its row.
static unsigned instruction_size_at(struct trace_stream *traced, uint64_t ip)
{
    const struct trace_step *step = traced->step;
    const uint8_t *code = step->code + (ip - step->start);
    struct known_size *known = &traced->known_sizes[ip % LENGTH(traced->known_sizes)];
    if (known->code != code || known->sizer != step->instruction_size)
        *known = (struct known_size){code, step->instruction_size, step_instruction_after(step, ip) - ip};
    return known->size;
}

static bool next_instruction(struct sample_stream *stream)
{
    struct trace_stream *traced = stream->traced;
    struct sample *sample = &stream->sample;
    if (traced->instructions_left) {
        sample->ip = (int64_t)(sample->ip + instruction_size_at(traced, sample->ip));
        sample->id++;
        traced->instructions_left--;
        return true;
    }
    for (const struct trace_step *step; (step = sample_stream_next_step(stream));) {
        if (!step->count || step_last_id(step) < stream->trace_filter.first_id)
            continue;
        sample_stream_show(stream, &step->context, traced->steps.cpu, step->id);
        sample->ip = (int64_t)step->start;
        traced->instructions_left = step->count - 1;
        return true;
    }
    return false;
}

static bool next_sampled_operation(struct sample_stream *stream)
{
    struct trace_stream *traced = stream->traced;
    struct sample *sample = &stream->sample;
    if (!trace_lane_read_sample(&traced->lane, sample, stream->task))
        return false;
    const struct trace_chunk *chunk = traced->lane.chunk;
    sample->moment =
        trace_moment(stream->recording, sample->time == UNKNOWN ? chunk->time : sample->time, chunk->record_position);
    sample->pid = resolve_pid(&traced->code.resolver, sample->tid, sample->moment);
    return true;
}

bool sample_stream_next_traced(struct sample_stream *stream)
{
    if (traced_part(stream, TRACE_OF_SAMPLES))
        return next_sampled_operation(stream);
    return stream->has_instruction_samples && traced_part(stream, TRACE_OF_STEPS) && next_instruction(stream);
}
