// Waits for locks, counted by lock and by stack, with the lock's kind and owner and the function that wanted it.
#pragma once

#include "counts/waits.h"

struct lock_count {
    struct lock_count_key {
        const char *kind;
        int64_t pid, address;
        const struct stack *stack;
        const char *variable; // the global that holds the lock, with an offset
    } key;
    struct wait_sums sums;
    const char *owner, *owner_reason, *caller;
};
ASSERT_KEY(struct lock_count_key, kind, pid, address, stack, variable);

extern const struct row_source lock_counts;
