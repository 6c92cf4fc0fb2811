// Branches counted by their two ends.
#pragma once

#include "streams/branch_stream.h"

struct branch_count {
    const struct event *event;
    const char *comm;
    struct place *from, *to;
    const char *kind;
    int64_t branches, mispredicted, cycles;
};

extern const struct row_source branch_counts;
