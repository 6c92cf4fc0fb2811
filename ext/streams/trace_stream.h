// The part of a sample stream that comes from hardware trace, after the sample records.
#pragma once

#include "streams/sample_stream.h"
#include "streams/traced_code.h"
#include "trace/lane.h"

struct trace_stream {
    const struct trace *trace;
    struct traced_code code;
    struct trace_lane lane;
    struct trace_turns *turns; // in place of the lane, or NULL

    struct trace_steps steps;
    size_t next_step;
    const struct trace_step *step; // the current one
    bool starts_stream;            // it is the first of its CPU in its chunk
    uint32_t instructions_left;
    struct known_size {
        const uint8_t *code;
        instruction_sizer *sizer;
        unsigned size;
    } known_sizes[2048];
};

// NULL if the recording has no trace with such contents, or on an error. Reads the timeline only if it may have.
const struct trace *recording_trace(struct recording *recording, enum trace_contents contents, struct task *task);
void trace_stream_free(struct trace_stream *traced);

// Call it before reading steps, to get each thread's in the order in which it ran them, whatever the filters.
void trace_stream_follow_threads(struct sample_stream *stream);
// These fill the stream's `steps`. After the first, they may have only values that the program wrote.
bool trace_stream_read_batch(struct sample_stream *stream);
bool trace_stream_read_steps(struct sample_stream *stream);

// Whether a step ends with a row of `branches`. One that begins a segment also starts with one.
ALWAYS_INLINE bool step_ends_in_branch(const struct trace_step *step)
{
    return step->kind || step->ends;
}

// The next step of a trace; NULL at the end, and on an error.
ALWAYS_INLINE const struct trace_step *sample_stream_next_step(struct sample_stream *stream)
{
    if ((!stream->traced || stream->traced->next_step == stream->traced->steps.count) &&
        !trace_stream_read_steps(stream))
        return NULL;
    struct trace_stream *traced = stream->traced;
    traced->starts_stream = traced->steps.starts_stream && !traced->next_step;
    return traced->step = &traced->steps.items[traced->next_step++];
}

// Whether the recording's filters select what a thread of the current stream did at a time.
ALWAYS_INLINE bool trace_stream_selects(struct sample_stream *stream, const struct trace_context *who, int64_t time)
{
    struct occasion occasion = {who->pid, who->tid, stream->traced->steps.cpu, time, who->moment};
    return selector_allows(stream->selector, stream->traced->trace->event, &occasion, &stream->resolver);
}

// Makes the stream's sample that of a traced instruction.
void sample_stream_show(struct sample_stream *stream, const struct trace_context *context, int64_t cpu, int64_t id);
