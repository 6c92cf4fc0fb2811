// A sample's call chain as addresses, from whichever of the kernel's chain, LBR and the copied stack it has.
#pragma once

#include "streams/sample_stream.h"

// The leaf first. Besides perf's PERF_CONTEXT_ markers, these say what the entries after them are.
enum {
    CHAIN_LINK_REGISTER = -4000, // the next one, which may or may not be the leaf's caller
    CHAIN_CALL_SITES = -4001,    // all the rest: the calls themselves, not return addresses
    CHAIN_UNWOUND = -4002,       // all the rest: return addresses that need no repair
    CHAIN_INTERRUPTED = -4003,   // the next one: where a signal arrived
};

typedef VECTOR(uint64_t) callchain;

bool recording_has_stacks(const struct recording *recording);
// If so, reading a chain opens binaries.
bool recording_needs_unwinding(const struct recording *recording);
// False if the sample has no chain. The stream's resolver must be open.
bool callchain_read(struct sample_stream *stream, callchain *chain);
