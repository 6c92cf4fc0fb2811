// Code that ran straight through: between two entries of a branch stack, or up to a waypoint of a trace.
#pragma once

#include "streams/recording.h"
#include "symbols/place.h"

struct range_count {
    struct range_count_key {
        const struct event *event;
        struct place *start, *end; // the first and the last instruction
    } key;
    int64_t executions, fallthroughs, cycles;
    int64_t next_address, instructions;
};
ASSERT_KEY(struct range_count_key, event, start, end);

extern const struct row_source range_counts;
