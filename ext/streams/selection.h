// The filters time, pid, tid, comm, cpu and event, as the user gave them. One selection serves many recordings, so
// what depends on the recording, such as its events or the time at which it starts, is left to selector.h.
#pragma once

#include "base/task.h"

enum selection_key { SELECT_TIME, SELECT_PID, SELECT_TID, SELECT_COMM, SELECT_CPU, SELECT_EVENT, SELECTION_KEYS };

// Both ends are included.
struct interval {
    uint64_t first, last;
};

// In ascending order, and apart. Without any, there is no filter.
struct intervals {
    const struct interval *items;
    size_t count;
};

enum time_scale {
    TIME_ON_CLOCK,    // nanoseconds on the recording's clock
    TIME_SINCE_START, // nanoseconds since the first sample
    TIME_AS_SHARE,    // billionths of a percent of the time from the first sample to the last
};

#define WHOLE_SHARE 100000000000ULL

struct selection {
    bool is_set;                        // false if everything counts
    const char *description;            // such as `time=+1,+2 comm=make`
    const char *values[SELECTION_KEYS]; // NULL where there is no filter

    struct intervals times, pids, tids, cpus;
    enum time_scale time_scale;
};

// Replaces one filter. What the selection then points to is in `arena`.
bool selection_set(struct selection *selection, enum selection_key key, const char *value, struct arena *arena,
                   struct task *task);
const char *selection_key_name(enum selection_key key);

// UNKNOWN and -1 are in no interval.
static inline bool intervals_allow(const struct intervals *intervals, int64_t number)
{
    if (!intervals->count)
        return true;
    size_t begun = count_up_to(intervals->items, intervals->count, sizeof *intervals->items, number);
    return begun && (uint64_t)number <= intervals->items[begun - 1].last;
}
