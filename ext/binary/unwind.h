// One step from a frame to its caller, on a copy of a thread's registers and stack.
#pragma once

#include "binary/frame_rules.h"

struct machine_state {
    const struct arch *arch;
    bool big_endian;
    uint64_t stack_address;
    struct bytes stack;

    uint64_t ip;
    uint64_t registers[MOST_UNWOUND_REGISTERS]; // by DWARF number
    bool is_known[MOST_UNWOUND_REGISTERS];
    bool was_interrupted;              // so `ip` is not a return address
    bool is_after_frame_without_rules; // so the register that rules find a frame by may be wrong
};

enum unwinding {
    UNWOUND,
    UNWINDING_ENDS, // the frame is the outermost
    UNWINDING_CUT,  // its caller is beyond the copy of the stack
    UNWINDING_LOST,
};

enum unwinding unwind_by_rules(struct machine_state *state, const struct frame_rules *rules);

// The rest are for code that has no rules; see frame_chain.h.
// Where the function's return address is if it has made its frame record. Nothing shows whether it has.
enum unwinding chained_return_address(const struct machine_state *state, uint64_t *address);
enum unwinding unwind_by_chain(struct machine_state *state);

// Where it is in an interrupted function that has made none: in the link register, or on top of the stack.
struct early_return {
    uint64_t address;
    unsigned stack_words;          // that a return would pop
    bool has_pushed_frame_pointer; // as the first half of making a record
    bool has_extended_back_chain;  // for the caller to set
};
bool early_return_address(const struct machine_state *state, struct early_return *early);
void unwind_early(struct machine_state *state, const struct early_return *early);
