// Which instructions can run just before which, within a function. It is the control-flow graph, kept small enough to
// stay with the analysis, and needs no debug information.
#pragma once

#include "dataflow/analysis.h"

struct flow_edge {
    const struct flow_step *from;
    bool is_jump;      // or else `from` ran on, or was a call that returned
    bool is_back_edge; // of a loop
};

// What a struct timing says of an instruction, but for its registers.
struct step_traits {
    uint8_t is_known : 1;
    uint8_t is_slow : 1, is_fence : 1, is_repeated : 1, fuses_with_branch : 1, is_idle : 1;
    uint8_t unmasks_within : 2;
};

struct flow_step {
    uint64_t address;
    const struct flow_edge *edges; // into this instruction
    uint32_t block_offset : 24;    // from the start of its basic block
    struct step_traits traits;     // cause.c fills them in when it first needs them
    uint32_t edge_count : 22;
    uint32_t access : 2, branch_kind : 4; // an enum access; an enum branch_kind
    uint32_t is_entry : 1;
    uint32_t is_on_stack : 1; // its access
};

struct flow_steps {
    const struct flow_step *items; // by address
    size_t count;
};

#define flow_each_edge(edge, step)                                                                                     \
    for (const struct flow_edge *(edge) = (step)->edges; (edge) < (step)->edges + (step)->edge_count; (edge)++)

struct function;
struct flow_steps function_flow(const struct function *function, struct arena *arena);

// Of the function around an address; empty if none is known or it cannot be analysed. It lives as long as the analysis.
struct flow_steps analysis_flow(struct analysis *analysis, uint64_t address, struct task *task);
// The instruction that starts at an address, or NULL.
const struct flow_step *analysis_flow_step(struct analysis *analysis, uint64_t address, struct task *task);

static inline bool is_return_edge(const struct flow_edge *edge)
{
    return edge->from->branch_kind == BRANCH_CALL;
}
