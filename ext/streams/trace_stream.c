#include "streams/trace_stream.h"

const struct trace *recording_trace(struct recording *recording, uint32_t kind, struct task *task)
{
    bool is_there = recording_may_have_trace(recording) && recording_timeline(recording, task) &&
                    recording->timeline->trace->chunks.count;
    return is_there && recording->timeline->trace->kind == kind ? recording->timeline->trace : NULL;
}

void trace_stream_free(struct trace_stream *traced)
{
    if (!traced)
        return;
    etm_reader_free(traced->etm);
    free(traced->spe);
    map_free(&traced->gaps.counts);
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

// A kernel patches its code as it runs, so a copy of that is better than its file.
static struct bytes live_kernel_code(struct recording *recording, uint64_t ip)
{
    if (!recording->dsos.has_looked_for_kcore) {
        LOCAL_TEXT(path);
        const char *reason;
        text_format(&path, "%s/kcore_dir/kcore", recording->file->path);
        recording->dsos.kcore = image_open(text_string(&path), &reason);
        recording->dsos.has_looked_for_kcore = true;
    }
    if (!recording->dsos.kcore)
        return (struct bytes){0};
    vector_each (segment, &recording->dsos.kcore->segments) {
        struct cursor file = cursor_over(recording->dsos.kcore->bytes, false);
        uint64_t offset = ip - segment->address;
        cursor_skip(&file, segment->offset);
        cursor_skip(&file, offset);
        if (offset < segment->file_size)
            return cursor_take(&file, segment->file_size - offset, 1);
    }
    return (struct bytes){0};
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
        code.bytes = live_kernel_code(stream->recording, ip);
    if (!code.bytes.size && place_with_address(&place, stream->task) && place.address != UNKNOWN &&
        dso_binary(place.dso)) {
        code.bytes = binary_bytes(dso_binary(place.dso), place.address);
        code.is_unlinked = place.dso->kind == DSO_MODULE;
    }
    pthread_mutex_unlock(&stream->recording->dsos.lock);
    return code;
}

static struct trace_stream *traced_part(struct sample_stream *stream, uint32_t kind)
{
    if (stream->traced)
        return stream->traced->trace->kind == kind ? stream->traced : NULL;
    const struct trace *trace = stream->trace_filter.last_id >= FIRST_TRACE_ID && task_ok(stream->task)
                                    ? recording_trace(stream->recording, kind, stream->task)
                                    : NULL;
    struct trace_stream *traced = stream->traced = trace ? memory_zeroed(1, sizeof *traced) : NULL;
    if (!traced)
        return NULL;
    traced->trace = trace;
    resolver_open(&traced->resolver, stream->recording, stream->task);
    if (kind == AUXTRACE_CORESIGHT)
        traced->etm = etm_reader_create(trace, &(struct trace_host){stream, identify, find_code}, &traced->gaps);
    else if ((traced->spe = memory_zeroed(1, sizeof *traced->spe)))
        traced->spe->gaps = &traced->gaps;
    if (!traced->etm && !traced->spe)
        traced->next_chunk = trace->chunks.count;
    return traced;
}

static const struct trace_chunk *next_chunk(struct sample_stream *stream)
{
    struct trace_stream *traced = stream->traced;
    bool has_more = traced->next_chunk < traced->trace->chunks.count && task_ok(stream->task);
    return has_more ? &traced->trace->chunks.items[traced->next_chunk++] : NULL;
}

bool trace_stream_read_steps(struct sample_stream *stream)
{
    struct trace_stream *traced = traced_part(stream, AUXTRACE_CORESIGHT);
    if (!traced)
        return false;
    traced->next_step = 0;
    while (!traced->is_in_chunk || !etm_read(traced->etm, &traced->steps, stream->task)) {
        const struct trace_chunk *chunk = next_chunk(stream);
        traced->steps.count = 0;
        if (!(traced->is_in_chunk = chunk))
            return false;
        etm_reader_start(traced->etm, chunk, &stream->trace_filter);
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

static bool next_spe_record(struct sample_stream *stream)
{
    struct trace_stream *traced = stream->traced;
    struct sample *sample = &stream->sample;
    while (!traced->is_in_chunk || !spe_read(traced->spe, sample, stream->task)) {
        const struct trace_chunk *chunk = next_chunk(stream);
        traced->is_in_chunk = chunk && spe_reader_start(traced->spe, traced->trace, chunk, &stream->trace_filter);
        if (!chunk)
            return false;
    }
    const struct trace_chunk *chunk = traced->spe->payload.chunk;
    sample->moment =
        moment_of(stream->recording, sample->time == UNKNOWN ? chunk->time : sample->time, chunk->record_position);
    sample->pid = resolve_pid(&traced->resolver, sample->tid, sample->moment);
    return true;
}

bool sample_stream_next_traced(struct sample_stream *stream)
{
    if (traced_part(stream, AUXTRACE_ARM_SPE))
        return next_spe_record(stream);
    return stream->has_instruction_samples && traced_part(stream, AUXTRACE_CORESIGHT) && next_instruction(stream);
}
