// Call stacks, each kept once. A stack is a chain with its addresses placed, and without those that are no frames.
#pragma once

#include "streams/callchain.h"

struct frame {
    int64_t ip;
    struct place *place;
};

struct stack {
    int64_t id;
    size_t depth;
    enum stack_end end;
    bool has_inlined_frames; // as its recording has
    struct frame frames[];   // the leaf first
};

// A call chain, and what is needed to place its addresses.
struct chain_in_context {
    const uint64_t *entries;
    size_t count;
    const struct space *space;
    uint64_t moment;
    enum mode mode;
    uint64_t key; // equal for chains whose addresses are the same, and mean the same code
};

// `chain` is the current sample's.
struct chain_in_context chain_of_sample(struct sample_stream *stream, callchain *chain);

// The same without the key, which takes longer to work out.
static inline struct chain_in_context chain_without_key(struct sample_stream *stream, const callchain *chain)
{
    return (struct chain_in_context){chain->items, chain->count, sample_space(stream), stream->sample.moment,
                                     stream->sample.mode};
}

// Chains with one hash give one stack. Unlike the key, it changes whenever their process maps code.
static inline uint64_t chain_quick_hash(const struct resolver *resolver, const struct chain_in_context *chain)
{
    uint64_t version = resolve_code_version(resolver, chain->space, chain->moment);
    return hash_mix(hash_bytes(chain->entries, chain->count * sizeof *chain->entries, 0), version * 8 + chain->mode);
}

// These give NULL if there is no frame, or the task failed.
const struct stack *stack_of_chain(struct recording *recording, struct resolver *resolver,
                                   const struct chain_in_context *chain, struct task *task);
// `chain` is room to work in.
const struct stack *stack_of_sample(struct sample_stream *stream, callchain *chain);

// How many inlined functions a frame stands for, besides its own. Their names are its place's `inlined`.
size_t stack_inlined_count(const struct stack *stack, size_t depth, struct task *task);

// For a thread that reads stacks alongside others. It does in two steps what stack_of_chain does, and needs no key.
struct stack_reader {
    struct frame_sites sites;
    uint64_t *unchained; // hashes of recent frames that keep no frame pointer, or NULL
    // The stack that was last identified.
    int64_t id;
    VECTOR(struct located_frame) frames;
    enum stack_end end;
};

void stack_reader_open(struct stack_reader *reader, const struct sample_stream *stream);
void stack_reader_close(struct stack_reader *reader);
// Sets `id`. False if the chain has no frame.
bool stack_reader_identify(struct stack_reader *reader, struct resolver *resolver,
                           const struct chain_in_context *chain);
// The recording's stack with that id. It must not be read until all the threads have finished.
const struct stack *stack_reader_keep(struct stack_reader *reader);
