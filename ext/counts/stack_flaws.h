// Stacks that do not reach their thread's first function, and what to do about it.
#pragma once

#include "counts/problems.h"
#include "streams/stack.h"

// "cut" if there was no room for more of it, "broken" if the way to a caller was lost; or else NULL.
const char *stack_flaw(struct recording *recording, const struct stack *stack, struct task *task);

bool add_stack_problems(struct recording *recording, struct rows *problems, struct task *task);
// Those that affect many of the stacks, if a query has counted them. It reads nothing more.
void add_met_stack_problems(struct recording *recording, struct rows *problems);
