// The calls that each traced thread is in. A return is matched with its call by address, so that tail calls, longjmp
// and code that could not be followed do not put the stack out of step.
#pragma once

#include "trace/step.h"

// What a thread has done so far, or did during a call.
struct traced_work {
    int64_t instructions, cycles, gaps;
};

// A call, a system call or an exception.
struct traced_call {
    int64_t id, step_id, cpu, from_ip, to_ip, depth;
    uint64_t return_address;
    struct trace_context context;
    enum branch_kind kind;
    struct traced_work work; // UNKNOWN if it was not seen to return
    int64_t return_time;
};

struct call_stack {
    uint64_t key;                     // the tid
    VECTOR(struct traced_call) calls; // `work` is the thread's, when the call was made
    struct traced_work work;
    int64_t depth;
    const struct trace_chunk *chunk; // where the thread was last seen,
    int64_t cpu, time;               // and when
};

// Zeroed, it is empty.
struct call_stacks {
    MAP(struct call_stack) threads;
    struct call_stack *current;
    bool keeps_finished;
    VECTOR(struct traced_call) finished; // for the owner to empty
};

// Each of `steps` is begun, and then ended. Both return the thread's depth.
int64_t call_stacks_begin_step(struct call_stacks *stacks, const struct trace_steps *steps,
                               const struct trace_step *step);
int64_t call_stacks_end_step(struct call_stacks *stacks, const struct trace_steps *steps,
                             const struct trace_step *step);
// Gives up the calls that are still open.
void call_stacks_clear(struct call_stacks *stacks);
void call_stacks_free(struct call_stacks *stacks);
