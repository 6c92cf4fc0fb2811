// Why stretches of trace could not be decoded, and how often.
#pragma once

#include "base/map.h"

enum gap_cause {
    GAP_SWITCHED_OFF, // by a filter, or because the thread left the CPU
    GAP_LOST_START,   // a sink kept only the end of a fragment; this and the one before are not counted
    GAP_MISSING_CODE,
    GAP_OVERFLOW,
    GAP_DAMAGE,
    GAP_MISMATCH, // the trace contradicts the code
    GAP_UNSUPPORTED,
    GAP_UNKNOWN_UNIT,
    GAP_NO_SYNC,
    GAP_GUEST,
};

struct gap_count {
    struct gap_key {
        uint64_t cause;
        void *owner; // of missing code
    } key;
    int64_t count;
};
ASSERT_KEY(struct gap_key, cause, owner);

struct trace_gaps {
    MAP(struct gap_count) counts;
};

// `gaps` may be NULL.
static inline void trace_gaps_add(struct trace_gaps *gaps, enum gap_cause cause, void *owner)
{
    struct gap_key key = {cause, owner};
    struct gap_count *entry = gaps && cause > GAP_LOST_START ? map_put(&gaps->counts, &key) : NULL;
    if (entry)
        entry->count++;
}
