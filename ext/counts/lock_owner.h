// The member or variable that a lock is. Functions that take a lock get it as an argument, so its owner is that
// argument's in the outermost of them on the stack.
#pragma once

#include "counts/owner.h"

// `flags` are enum lock_flags.
struct owner owner_of_lock(struct recording *recording, const struct stack *stack, uint64_t flags, struct task *task);
