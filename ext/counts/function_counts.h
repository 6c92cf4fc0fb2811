// Samples counted by each function on their stacks, and by each call. Functions go by name, as they would in a GROUP
// BY, so one that is inlined in some places and called in others has one row.
#pragma once

#include "streams/recording.h"

struct function_name {
    const char *dso, *symbol;
};

// For a function, `caller` is empty; for a call, the `self` sums are unused.
struct function_count {
    struct function_key {
        const struct event *event;
        uint32_t caller, function; // numbers for the names, from 1
    } key;
    uint64_t samples, period, inlined_samples, self_samples, self_period;
    struct function_name caller, function;
    uint64_t callee_period; // of a call: the function's own `period`
};
ASSERT_KEY(struct function_key, event, caller, function);

extern const struct row_source frame_counts, call_counts;
