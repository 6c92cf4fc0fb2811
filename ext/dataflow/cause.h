// The instruction that caused a sample, from the instruction where the sample landed.
//
// An interrupt that comes while a load waits stops the program at one of three places, depending on the processor and
// the event:
//
//     ldr x1, [x0, 8]     STOPS_ON
//     add x2, x2, 1       STOPS_AFTER
//     cmp x1, x3          STOPS_AT_USE
#pragma once

#include "dataflow/flow.h"

// A set of these says where an event may stop.
enum { STOPS_ON = 1, STOPS_AFTER = 2, STOPS_AT_USE = 4, STOPS_ANYWHERE = 7 };

enum cause_kind {
    CAUSE_INSTRUCTION,
    CAUSE_NO_ACCESS,     // one of several instructions, none of which accesses memory
    CAUSE_CALLER,        // whatever called the function
    CAUSE_CALLEE,        // the end of a function that has just returned
    CAUSE_MASKED,        // anything that ran while interrupts were masked
    CAUSE_SEVERAL_PATHS, // which disagree
    CAUSE_SEVERAL_STOPS, // which disagree
};

struct cause {
    enum cause_kind kind;
    const struct flow_step *step; // for CAUSE_INSTRUCTION
};

// A sampled instruction, and what the recording knows about it.
struct stop {
    struct analysis *analysis;
    struct binary *binary;
    const struct flow_step *step;
    struct task *task;

    bool is_maskable; // the event's interrupt waits while the kernel masks interrupts
    bool ran_on;      // the branch stack shows that no branch led here
    bool has_flags;
    uint32_t flags;
    // How many samples the event has from one address to another, inclusive.
    uint64_t (*samples_between)(const struct stop *stop, uint64_t first, uint64_t last);
    const void *counts, *own_count; // for samples_between
};

// Fewer samples than this at one instruction may be chance.
enum { SMALLEST_PILE = 5 };

struct cause cause_of_stop(const struct stop *stop, unsigned stops);
// Works out what that most often needs, which is then kept with the analysis. The stop's samples are not used.
void cause_prepare(const struct stop *stop);
// In an instruction that repeats, wherever the event stops otherwise.
bool stop_is_part_way(const struct stop *stop);
// For a stop that the branch `from` is known to have led to.
struct cause cause_before_branch(struct binary *binary, const struct flow_step *from);

// The STOPS_ under which a pile of samples there would be a wait for memory. None if something else explains it.
unsigned stops_that_explain(const struct stop *stop);
