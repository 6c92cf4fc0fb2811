// When a recording begins and ends, and where in its file each time lies. The header's word on the first and last
// sample is not used: recent releases of perf leave it out.
#pragma once

#include "streams/sample_stream.h"

// The records from one checkpoint up to the next.
struct timed_slice {
    uint64_t earliest; // of its samples and switch records
    struct sample_times samples;
    struct slice slice;
};

// Rows of struct timed_slice, in the order of the file. The timeline must have been read.
extern const struct row_source timed_slices;

// The times of the earliest and the latest sample, whatever the filters. NULL if none has a time, or on an error.
const struct interval *recording_time_span(struct recording *recording, struct task *task);
// The same of the samples that the filters select.
const struct interval *selected_time_span(struct recording *recording, struct task *task);
