// How Intel PT was set up, by the recording's description of it and the configuration of its event.
#pragma once

#include "base/cursor.h"

// One range of `perf record --filter`.
struct pt_filter {
    uint64_t path_hash; // 0 for the kernel
    uint64_t start, size;
    bool stops; // trace is off inside it, not outside
};

struct pt_settings {
    bool has_branches, has_choices, compresses_returns;
    bool is_of_snapshots;
    unsigned mtc_shift;                          // the bit of the crystal clock whose change an MTC packet reports
    uint64_t ticks_numerator, ticks_denominator; // the counter's ticks in one of the crystal's; 0 if not known
    uint64_t nominal_ratio;                      // the counter's ticks in one of the bus's; 0 if not known
    unsigned filter_count;
    struct pt_filter filters[8];
};

struct trace;

// The decoder's read_description.
bool pt_read_description(struct trace *trace, struct cursor *words);
// Whether the filters keep a place out of the trace. `path` is NULL for the kernel, and then `offset` is the address.
bool pt_filters_exclude(const struct pt_settings *settings, const char *path, uint64_t offset);
