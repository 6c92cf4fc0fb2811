#include "streams/trace_stream.h"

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
    if (traced->reader)
        traced->trace->decoder->free_reader(traced->reader);
    free(traced);
}

static uint64_t moment_of(const struct recording *recording, int64_t time, uint64_t position)
{
    return !recording->file->is_timed ? position : time == UNKNOWN ? UINT64_MAX : (uint64_t)time;
}

static void identify(void *context, struct trace_context *who, int64_t time, uint64_t position)
{
    struct sample_stream *stream = context;
    struct resolver *resolver = &stream->traced->resolver;
    who->moment = moment_of(stream->recording, time, position);
    if (who->pid == UNKNOWN)
        who->pid = resolve_pid(resolver, who->tid, who->moment);
    const struct space *space = resolve_space(resolver, who->pid, who->moment);
    who->address_space = resolve_code_version(resolver, space, who->moment);
    who->is_known = space;
}

static struct trace_code find_code(void *context, const struct trace_context *who, uint64_t ip)
{
    struct sample_stream *stream = context;
    struct resolver *resolver = &stream->traced->resolver;
    struct location location =
        resolve_code(resolver, resolve_space(resolver, who->pid, who->moment), who->moment, who->mode, ip);
    struct trace_code code = {.owner = location.dso};
    pthread_mutex_lock(&stream->recording->dsos.lock);
    struct place place = place_make(location, PLACE_OF_CODE);
    if (who->mode == MODE_KERNEL || who->mode == MODE_UNKNOWN)
        code.bytes = live_code_at(&stream->recording->dsos.live_code, ip);
    if (!code.bytes.size && place_with_address(&place, stream->task) && place.address != UNKNOWN &&
        dso_binary(place.dso)) {
        code.bytes = binary_bytes(dso_binary(place.dso), place.address);
        code.is_unlinked = place.dso->kind == DSO_MODULE;
    }
    pthread_mutex_unlock(&stream->recording->dsos.lock);
    return code;
}

static struct trace_stream *traced_part(struct sample_stream *stream, enum trace_contents contents)
{
    if (stream->traced)
        return trace_holds(stream->traced->trace, contents) ? stream->traced : NULL;
    if (stream->trace_filter.last_id < FIRST_TRACE_ID || !task_ok(stream->task))
        return NULL;
    const struct trace *trace = recording_trace(stream->recording, contents, stream->task);
    struct trace_stream *traced = trace ? memory_zeroed(1, sizeof *traced) : NULL;
    if (!traced)
        return NULL;
    stream->traced = traced;
    traced->trace = trace;
    resolver_open(&traced->resolver, stream->recording, stream->task);
    traced->reader =
        trace->decoder->create_reader(trace, &(struct trace_host){stream, identify, find_code}, stream->gaps);
    return traced;
}

// Starts the reader on the next chunk that the filter wants. False if there is none.
static bool enter_next_chunk(struct sample_stream *stream)
{
    struct trace_stream *traced = stream->traced;
    const struct trace *trace = traced->trace;
    traced->chunk = NULL;
    while (!traced->chunk && traced->reader && traced->next_chunk < trace->chunks.count && task_ok(stream->task)) {
        const struct trace_chunk *chunk = &trace->chunks.items[traced->next_chunk++];
        if (trace->decoder->start_chunk(traced->reader, chunk, &stream->trace_filter))
            traced->chunk = chunk;
    }
    return traced->chunk;
}

bool trace_stream_read_steps(struct sample_stream *stream)
{
    struct trace_stream *traced = traced_part(stream, TRACE_OF_STEPS);
    if (!traced)
        return false;
    traced->next_step = 0;
    while (!traced->chunk || !traced->trace->decoder->read_steps(traced->reader, &traced->steps, stream->task)) {
        traced->steps.count = 0;
        if (!enter_next_chunk(stream))
            return false;
    }
    return true;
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

static bool next_instruction(struct sample_stream *stream)
{
    struct trace_stream *traced = stream->traced;
    struct sample *sample = &stream->sample;
    if (traced->instructions_left) {
        sample->ip = (int64_t)step_instruction_after(traced->step, sample->ip);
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
    while (!traced->chunk || !traced->trace->decoder->read_sample(traced->reader, sample, stream->task))
        if (!enter_next_chunk(stream))
            return false;
    const struct trace_chunk *chunk = traced->chunk;
    sample->moment =
        moment_of(stream->recording, sample->time == UNKNOWN ? chunk->time : sample->time, chunk->record_position);
    sample->pid = resolve_pid(&traced->resolver, sample->tid, sample->moment);
    return true;
}

bool sample_stream_next_traced(struct sample_stream *stream)
{
    if (traced_part(stream, TRACE_OF_SAMPLES))
        return next_sampled_operation(stream);
    return stream->has_instruction_samples && traced_part(stream, TRACE_OF_STEPS) && next_instruction(stream);
}
