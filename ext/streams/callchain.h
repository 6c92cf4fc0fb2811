// A sample's call chain as addresses, from whichever of the kernel's chain, LBR and the copied stack it has.
#pragma once

#include "streams/frame_sites.h"

// Why a chain or a stack goes no further.
enum stack_end {
    END_OF_STACK,      // as far as is known
    END_OF_CHAIN,      // the kernel's frame pointers ran out
    END_IN_JUNK,       // they led to addresses that are no code
    END_AT_LIMIT,      // the kernel takes no more frames
    END_OF_BRANCHES,   // the processor remembers no more calls
    END_OF_COPY,       // no more of the stack was copied
    END_WITHOUT_RULES, // neither a table nor a frame pointer leads on
    STACK_END_COUNT
};

// The leaf first. Besides perf's PERF_CONTEXT_ markers, these say what the entries after them are.
enum {
    CHAIN_LINK_REGISTER = -4000, // the next one, which may or may not be the leaf's caller
    CHAIN_CALL_SITES = -4001,    // all the rest: the calls themselves, not return addresses
    CHAIN_UNWOUND = -4002,       // all the rest: return addresses that need no repair
    CHAIN_INTERRUPTED = -4003,   // the next one: where a signal arrived
    CHAIN_END = -4020,           // plus an enum stack_end: there are none, for that reason
};

static inline uint64_t chain_end_marker(enum stack_end end)
{
    return (uint64_t)CHAIN_END + end;
}

typedef struct {
    VECTOR(uint64_t);
    // For chain_of_sample: the keys of recent chains, by a hash that is quicker to work out.
    struct recent_chain {
        uint64_t quick_hash, key;
    } recent[256];
} callchain;

bool recording_has_stacks(const struct recording *recording);
// If so, reading a chain opens binaries.
bool recording_needs_unwinding(const struct recording *recording);
// Both are false if the sample has no chain. The stream's resolver must be open.
bool callchain_read(struct sample_stream *stream, callchain *chain);
bool callchain_read_with(struct sample_stream *stream, struct frame_sites *sites, callchain *chain);
