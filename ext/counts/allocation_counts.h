// The kernel's slab allocations, from the kmem tracepoints, counted by call site and flags.
#pragma once

#include "streams/sample_stream.h"

struct allocation_count {
    struct allocation_key {
        const struct event *event;
        int64_t call_site;
        struct location location;
        uint64_t flags;
    } key;
    uint64_t allocations, failures, bytes_requested, bytes_allocated;
    struct place *place;
    const char *flag_words;
};
ASSERT_KEY(struct allocation_key, event, call_site, location, flags);

extern const struct row_source allocation_counts;
