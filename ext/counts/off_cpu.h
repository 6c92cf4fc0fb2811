// Time off the CPU. A thread stops, becomes runnable (at once if it was preempted, else when it is woken), and runs
// again. All of that is a wait in `off_cpu_counts`, and the runnable part is one in `latency_counts`.
#pragma once

#include "counts/waits.h"

struct thread_name {
    int64_t pid, tid;
    int64_t start_time; // which tells apart threads with one tid
    const char *comm;
};

struct off_cpu_count {
    struct off_cpu_key {
        struct thread_name thread;
        const char *state;
        const struct stack *stack;
        int64_t waker_tid;
        const char *waker;
    } key;
    struct wait_sums sums;
};
ASSERT_KEY(struct off_cpu_key, thread, state, stack, waker_tid, waker);

struct latency_count {
    struct thread_name thread;
    struct wait_sums sums;
};

extern const struct row_source off_cpu_counts, latency_counts;
