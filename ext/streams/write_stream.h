// The values that programs put into an Intel PT trace: with `ptwrite`, or, on a processor without it, with the function
// that perf's manual gives. That one jumps over a marker, and then spells out its value with 64 branches.
#pragma once

#include "streams/trace_stream.h"

struct spelled_value {
    uint64_t key; // the tid
    unsigned bits_left;
    int64_t cpu;
    struct trace_write write;
};

struct write_stream {
    struct sample_stream samples; // its sample is the current value's
    struct trace_write write;
    size_t next_write;
    MAP(struct spelled_value) spelled;
};

void write_stream_open(struct write_stream *stream, struct recording *recording, struct task *task);
bool write_stream_next(struct write_stream *stream);
void write_stream_close(struct write_stream *stream);
