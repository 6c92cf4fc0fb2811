// Time off the CPU as a person reads it: summed over the wakers, and over the stacks that have the same functions.
#pragma once

#include "counts/off_cpu.h"

struct off_cpu_total {
    struct off_cpu_total_key {
        struct thread_name thread;
        const char *state, *folded;
    } key;
    int64_t rank; // from 1, in the order of the rows
    struct wait_sums sums;
    const struct off_cpu_count *longest; // of the rows that it sums, the one with the most time

    // The waker that ended the most of the time.
    const char *waker;
    int64_t waker_tid, waker_time;
};
ASSERT_KEY(struct off_cpu_total_key, thread, state, folded);

extern const struct row_source off_cpu_totals;
