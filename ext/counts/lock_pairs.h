// Pairs the beginnings and ends of waits for locks: the kernel's contention tracepoints, and futex system calls.
#pragma once

#include "counts/waits.h"

// The flags of lock:contention_begin, which have not changed since Linux 5.19 added it; then ours for futexes.
enum lock_flags {
    LOCK_SPINS = 1,
    LOCK_READ = 2,
    LOCK_WRITE = 4,
    LOCK_REAL_TIME = 8,
    LOCK_PER_CPU = 16,
    LOCK_MUTEX = 32,
    LOCK_FUTEX = 1 << 16,
    LOCK_FUTEX_INHERITS_PRIORITY = 1 << 17,
    LOCK_FUTEX_OF_JOIN = 1 << 18,
    LOCK_FUTEX_OF_MUTEX = 1 << 19,
};

// Memory must not grow with the events, so past this many entries new ones lose their address.
enum { MOST_LOCK_ENTRIES = 1 << 16 };

struct lock_pairs {
    struct lock_pairs_key {
        const struct stack *stack;
        uint64_t flags;
        int64_t address;
        const struct space *space; // of a futex
        uint64_t site;             // where a mutex's wait was first told of
    } key;
    struct wait_sums sums;
    uint64_t moment; // of the first wait
    int64_t pid;     // UNKNOWN for a lock of the kernel
};
ASSERT_KEY(struct lock_pairs_key, stack, flags, address, space, site);

typedef MAP(struct lock_pairs) lock_pairs_map;

bool lock_pairs_count(struct recording *recording, lock_pairs_map *counts, struct task *task);
