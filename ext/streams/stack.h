// Call stacks, each kept once.
#pragma once

#include "streams/callchain.h"

struct frame {
    int64_t ip;
    struct place *place;
};

struct stack {
    int64_t id;
    size_t depth;
    struct frame frames[]; // the leaf first
};

// A call chain, and what is needed to place its addresses.
struct chain_in_context {
    const uint64_t *entries;
    size_t count;
    const struct space *space;
    uint64_t moment;
    enum mode mode;
};

struct chain_in_context chain_of_sample(struct sample_stream *stream, const callchain *chain);
// Equal for chains that give the same stack.
uint64_t chain_hash(const struct resolver *resolver, const struct chain_in_context *chain);
// NULL if it has no frame, or the task failed.
const struct stack *stack_of_chain(struct recording *recording, struct resolver *resolver,
                                   const struct chain_in_context *chain, struct task *task);
// `chain` is room to work in.
const struct stack *stack_of_sample(struct sample_stream *stream, callchain *chain);
