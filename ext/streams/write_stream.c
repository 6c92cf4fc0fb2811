#include "streams/write_stream.h"

static const char marker[16] = "\x0f\x0bperf,ptwrite  ";

void write_stream_open(struct write_stream *stream, struct recording *recording, struct task *task)
{
    *stream = (struct write_stream){0};
    sample_stream_open(&stream->samples, recording, WHOLE_RECORDING, task);
    const struct trace *trace = recording_trace(recording, TRACE_OF_STEPS, task);
    if (trace && trace->decoder == &intel_pt_decoder)
        trace_stream_follow_threads(&stream->samples);
}

void write_stream_close(struct write_stream *stream)
{
    sample_stream_close(&stream->samples);
    map_free(&stream->spelled);
}

static bool jumps_over_marker(const struct trace_stream *traced, const struct trace_step *step)
{
    if (step->kind != BRANCH_JMP || (uint64_t)step->target != step->next + sizeof marker)
        return false;
    const struct trace_host *host = &traced->code.host;
    struct bytes skipped = host->code(host->context, &step->context, step->next).bytes;
    return skipped.size >= sizeof marker && !memcmp(skipped.data, marker, sizeof marker);
}

// With a `jc` to the next instruction.
static bool spells_a_bit(const struct trace_step *step)
{
    return step->next - step->last == 2 && !memcmp(step->code + (step->last - step->start), "\x72\x00", 2);
}

static bool show(struct write_stream *stream, const struct trace_write *write, int64_t cpu)
{
    stream->write = *write;
    sample_stream_show(&stream->samples, &write->context, cpu, write->id);
    return sample_is_selected(&stream->samples);
}

// The value that the step finishes, or NULL.
static const struct spelled_value *spell(struct write_stream *stream, const struct trace_step *step)
{
    const struct trace_stream *traced = stream->samples.traced;
    uint64_t tid = step->context.tid;
    struct spelled_value *value = stream->spelled.count ? map_get(&stream->spelled, &tid) : NULL;
    if (value && step->follows_loss)
        value->bits_left = 0;
    if (jumps_over_marker(traced, step)) {
        value = map_put(&stream->spelled, &tid);
        if (value)
            *value = (struct spelled_value){
                tid, 64, traced->steps.cpu, {step_last_id(step), (int64_t)step->last, 0, 8, step->context}};
        return NULL;
    }
    if (!value || !value->bits_left || !spells_a_bit(step))
        return NULL;
    value->write.value = value->write.value << 1 | (step->kind == BRANCH_JCC);
    return --value->bits_left ? NULL : value;
}

bool write_stream_next(struct write_stream *stream)
{
    struct trace_stream *traced = stream->samples.traced;
    while (traced) {
        const struct trace_steps *steps = &traced->steps;
        while (stream->next_write < steps->write_count)
            if (show(stream, &steps->writes[stream->next_write++], steps->cpu))
                return true;
        while (traced->next_step < steps->count) {
            const struct spelled_value *value = spell(stream, &steps->items[traced->next_step++]);
            if (value && show(stream, &value->write, value->cpu))
                return true;
        }
        stream->next_write = 0;
        if (!trace_stream_read_batch(&stream->samples))
            break;
    }
    return false;
}
