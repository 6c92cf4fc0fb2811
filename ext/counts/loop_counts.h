// Loops, and how often they were entered. A loop runs from the target of a backward jump within one function, its head,
// to the last jump back there, its tail.
#pragma once

#include "streams/recording.h"
#include "symbols/place.h"

struct loop_count {
    const struct event *event;
    struct place *head;
    int64_t tail_address, back_branches, iterations, entries;
};

extern const struct row_source loop_counts;
