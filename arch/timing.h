// What decides where a wait shows: which registers an instruction needs and gives, and how it lets interrupts in.
#pragma once

#include "lifting.h"

// A general register has the bit of its DWARF number. Floating-point and vector registers follow, modulo 32.
static inline uint64_t general_bit(unsigned number)
{
    return number < 32 ? 1ULL << number : 0;
}

static inline uint64_t vector_bit(unsigned number)
{
    return 1ULL << (32 + number % 32);
}

struct timing {
    uint64_t reads, writes;
    uint64_t loads; // those of `writes` that come from memory

    bool is_slow;           // without any cache miss: a division, a barrier, a system instruction
    bool is_fence;          // waits for the stores before it
    bool is_repeated;       // can be interrupted part way
    bool fuses_with_branch; // may retire as one with a conditional branch that follows it
    bool is_idle;           // waits for an interrupt
    // An interrupt that waited is taken within this many instructions after it; 0 if it unmasks none.
    uint8_t unmasks_within;
};

enum branch_outcome { OUTCOME_UNKNOWN, OUTCOME_TAKEN, OUTCOME_NOT_TAKEN };

struct timing_rules {
    // Where encodings are many, `reads` may have a register too many.
    struct timing (*describe)(const struct code *code);
    // What a conditional branch did, given the flags after it. NULL if perf cannot sample them.
    enum branch_outcome (*outcome)(const struct code *code, uint64_t flags);
    uint8_t flags_register; // perf's number
    uint32_t condition_flags;
    bool counters_use_nmi;  // so masking interrupts delays only timers
    bool timers_stop_after; // as measured; see docs/skid.md
};

extern const struct timing_rules x86_64_timing, arm64_timing, powerpc_timing;

// The general registers of the lifted operations. Those that a clobbered register was computed from are missing.
struct timing timing_of_operations(const struct lifted *lifted);

static inline enum branch_outcome outcome_of(bool is_taken)
{
    return is_taken ? OUTCOME_TAKEN : OUTCOME_NOT_TAKEN;
}
