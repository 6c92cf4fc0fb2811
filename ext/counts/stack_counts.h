// Samples counted by call stack.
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

extern const struct row_source stack_counts;
// Rows of `struct place *`: each that is on one of those stacks. A place's `function_number` is its row, from 1.
extern const struct row_source stack_places;

// Works out the NEEDS_ facts of all those places at once, on several threads.
bool stack_places_prepare(struct recording *recording, unsigned needs, struct task *task);
// The same for the facts that name their functions.
bool stack_places_prepare_names(struct recording *recording, struct task *task);
// The rows of `stack_counts` once that has been done; until then NULL.
const struct rows *named_stack_counts_if_built(const struct recording *recording);

// Appends `main;f;g`.
bool stack_fold(const struct stack *stack, struct text *folded, struct task *task);

// The NEEDS_ facts that naming the frames of a stack takes.
unsigned needs_of_frame_names(const struct recording *recording);
