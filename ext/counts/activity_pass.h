// The pass over the samples from which the tables of threads and of time follow.
//
// Counting by thread, time and function at once would give nearly an entry for each sample. The tables need only each
// two of the three, so a sample is counted three times, once in each facet.
#pragma once

#include "counts/tally.h"

enum { MOST_BINS = 25, FINE_BINS_PER_BIN = 10, NO_BIN = -1 };

// Equal bins that cover the selected samples. Their width is 1, 2 or 5 times a power of ten, and their edges are whole
// widths after the recording's first sample, so that they are short to write as `time=+FROM,+TO`.
struct time_grid {
    uint64_t origin; // the time of the recording's first sample
    uint64_t start, width;
    size_t count; // 0 if no sample has a time
};

static inline int32_t bin_of_fine_bin(int32_t fine_bin)
{
    return fine_bin == NO_BIN ? NO_BIN : fine_bin / FINE_BINS_PER_BIN;
}

struct event_thread {
    const struct event *event;
    int64_t pid, tid;
    const char *comm;
};
ASSERT_KEY(struct event_thread, event, pid, tid, comm);

struct activity_sums {
    uint64_t samples, period;
};

static inline void activity_sums_add(struct activity_sums *sums, struct activity_sums more)
{
    sums->samples += more.samples;
    sums->period += more.period;
}

enum facet { BY_THREAD_AND_FINE_BIN, BY_THREAD_AND_FUNCTION, BY_BIN_AND_FUNCTION };

// What a facet leaves out of the key is zero.
struct activity_entry {
    struct activity_key {
        struct event_thread thread;
        struct place *function; // one place stands for all of a function
        int32_t bin;            // NO_BIN for samples without a time
        uint32_t facet;
    } key;
    struct activity_sums sums;
    int64_t first_time, last_time; // only by thread and fine bin
};
ASSERT_KEY(struct activity_key, thread, function, bin, facet);

// Rows of struct activity_entry. The samples of idle CPUs are not counted by bin and function.
extern const struct row_source activity_entries;

bool recording_time_grid(struct recording *recording, struct time_grid *grid, struct task *task);

// Whether its periods are nanoseconds on a CPU.
static inline bool event_is_cpu_time(const struct event *event)
{
    return event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) || event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

// A clock samples a CPU that has nothing to do as well. Other events meet the idle thread only where it does work.
static inline bool thread_is_idle(const struct event_thread *thread)
{
    return !thread->tid && event_is_cpu_time(thread->event);
}
