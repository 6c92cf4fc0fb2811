// Samples counted by thread and by time, each with the function that had most of them.
#pragma once

#include "counts/activity_pass.h"

// The function with the greatest period. Of two alike, it is the one that was sampled first.
struct hottest_function {
    struct place *place;
    uint64_t period;
};

struct thread_count {
    struct event_thread key;
    struct activity_sums sums;
    int64_t first_time, last_time;
    struct hottest_function hottest;
    char *activity; // a character for each bin
};

struct time_count {
    struct time_count_key {
        const struct event *event;
        int64_t bin;
    } key;
    int64_t start_time, end_time;
    const char *window; // as the option `time` takes it
    struct activity_sums sums;

    // The rest leaves out idle CPUs.
    uint64_t busy_period;
    struct event_thread busiest;
    uint64_t busiest_period;
    struct hottest_function hottest;
};
ASSERT_KEY(struct time_count_key, event, bin);

struct thread_time_count {
    struct event_thread thread;
    int64_t start_time, end_time;
    struct activity_sums sums;
};

extern const struct row_source thread_counts, time_counts, thread_time_counts;
