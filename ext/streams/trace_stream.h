// The part of a sample stream that comes from hardware trace, after the sample records.
#pragma once

#include "streams/sample_stream.h"
#include "trace/decoder.h"

struct trace_stream {
    const struct trace *trace;
    void *reader; // the decoder's
    size_t next_chunk;
    const struct trace_chunk *chunk; // the one that the reader is in, if any
    struct resolver resolver;        // the reader's, which runs ahead of the rows

    struct trace_steps steps;
    size_t next_step;
    const struct trace_step *step; // the current one
    bool starts_stream;            // it is the first of its CPU in its chunk
    uint32_t instructions_left;
};

// NULL if the recording has no trace with such contents, or on an error. Reads the timeline only if it may have.
const struct trace *recording_trace(struct recording *recording, enum trace_contents contents, struct task *task);
void trace_stream_free(struct trace_stream *traced);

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

// Makes the stream's sample that of a traced instruction.
void sample_stream_show(struct sample_stream *stream, const struct trace_context *context, int64_t cpu, int64_t id);
