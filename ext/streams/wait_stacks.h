// Finds the stacks of the samples that begin waits, on a thread that decodes beside others.
#pragma once

#include "streams/stack.h"

struct wait_stacks {
    struct stack_reader reader;
    callchain chain;
    pointer_map by_id;
    // The process changes with each switch, and a resolver remembers only the last.
    struct span_cache processes[16];
    struct recent_stack {
        uint64_t chain_hash;
        const struct stack *stack;
    } recent[4096];
};

// Before each stream. A zeroed one is ready for this.
void wait_stacks_enter(struct wait_stacks *stacks, const struct sample_stream *stream);
void wait_stacks_free(struct wait_stacks *stacks);
// Of the stream's sample; NULL if it has none. It must not be read until all the threads have finished.
const struct stack *wait_stacks_find(struct wait_stacks *stacks, struct sample_stream *stream);
