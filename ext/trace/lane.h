// One reader, taken through all the chunks that a filter wants, in their order.
#pragma once

#include "trace/decoder.h"

// Zeroed, it is closed and gives nothing.
struct trace_lane {
    const struct trace *trace;
    void *reader; // the decoder's
    struct trace_filter filter;
    const struct trace_chunk *chunk; // the one that the reader is in, if any
    const struct trace_chunk *next_chunk;
    bool keeps_to_queue; // that of `next_chunk`, in a trace that has stretches
};

void trace_lane_open(struct trace_lane *lane, const struct trace *trace, const struct trace_host *host,
                     struct trace_gaps *gaps, const struct trace_filter *filter);
void trace_lane_close(struct trace_lane *lane);
// As the decoder's, but false only at the end of the last chunk, and on an error.
bool trace_lane_read_steps(struct trace_lane *lane, struct trace_steps *steps, struct task *task);
bool trace_lane_read_sample(struct trace_lane *lane, struct sample *sample, struct task *task);
