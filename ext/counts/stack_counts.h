// Samples counted by stack, by function on the stack, and by call.
#pragma once

#include "streams/stack.h"

struct stack_count {
    struct stack_count_key {
        const struct event *event;
        const char *comm;
        const struct stack *stack;
    } key;
    uint64_t samples, period;
};
ASSERT_KEY(struct stack_count_key, event, comm, stack);

struct function_name {
    const char *dso, *symbol;
};

// For a function, `caller` is empty; for a call, the `self` sums are unused.
struct function_count {
    const struct event *event;
    struct function_name caller, function;
    uint64_t samples, period, self_samples, self_period;
};

extern const struct row_source stack_counts, frame_counts, call_counts;

// `main;f;g`
bool stack_fold(const struct stack *stack, struct text *folded, struct task *task);
