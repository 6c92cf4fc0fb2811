// One decoding of the whole trace, from which all of its counts follow. It adds up runs of instructions, not each one.
#pragma once

#include "counts/tally.h"
#include "streams/trace_stream.h"

struct step_count {
    struct trace_step step; // the first of those counted
    const char *comm;
    struct location start;
    int64_t executions, cycles;
    int64_t branch_cycles; // each time from the branch before
};

// Rows of struct step_count, and of struct gap_count, whose owner is a dso.
extern const struct row_source step_counts, gap_counts;

// Where two addresses and a hash of all else belong in a table of 2 to the `width` slots.
ALWAYS_INLINE size_t pair_slot(uint64_t first, uint64_t second, uint64_t context, unsigned width)
{
    return (first + (second << 24) + context) * 0x9e3779b97f4a7c15ULL >> (64 - width);
}

// Where an address of a step's thread lies; the dso is NULL for UNKNOWN.
struct location step_location(struct resolver *resolver, const struct trace_step *step, int64_t ip);
