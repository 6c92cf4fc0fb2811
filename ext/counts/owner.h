// The owner of the memory that a sample is about. The search starts in one function (owner_search.h), and where it ends
// at arguments, it goes on in the callers on the stack. These open and analyse binaries, so one thread at a time.
#pragma once

#include "counts/blame.h"
#include "streams/stack.h"
#include "types/ownership.h"

// What a sample is charged to.
struct charge {
    struct place *sampled;
    struct blame blame;
    const struct typing *typing;
};

// Call it before a place is typed, to spare analysing its function twice. False if the task failed.
bool expect_owners(struct place *place, struct task *task);

// False if a stack would change nothing.
bool owner_needs_stack(struct recording *recording, const struct charge *charge, struct task *task);
// `stack` may be NULL.
struct owner owner_of_charge(struct recording *recording, const struct charge *charge, const struct stack *stack,
                             struct task *task);

// The owner of the memory that an argument of the function in a frame pointed to when the function was called. Frames
// count from 0 at the leaf, and arguments from 0 among those that are passed in general registers.
struct owner owner_of_argument(struct recording *recording, const struct stack *stack, size_t frame, unsigned argument,
                               struct task *task);
