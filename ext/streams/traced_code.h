// What the readers of a trace need to know of a recording: who ran, and their code as it was then.
#pragma once

#include "streams/recording.h"
#include "trace/block_cache.h"

struct traced_code {
    struct trace_host host;
    struct recording *recording;
    struct task *task;
    struct resolver resolver;    // its own, since decoding runs ahead of the rows
    VECTOR(uint64_t) poke_times; // at which the kernel changed its code, in order
    struct block_cache blocks;
};

// `code` is zeroed, and must not move.
void traced_code_open(struct traced_code *code, struct recording *recording, struct task *task);
void traced_code_close(struct traced_code *code);

// `position` is that of a record near `time`, which may be UNKNOWN.
uint64_t trace_moment(const struct recording *recording, int64_t time, uint64_t position);
