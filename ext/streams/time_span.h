// When a recording begins and ends. The header's word on it is not used: recent releases of perf leave it out.
#pragma once

#include "streams/recording.h"

// The times of the earliest and the latest sample, whatever the filters. NULL if none has a time, or on an error.
const struct interval *recording_time_span(struct recording *recording, struct task *task);
// The same of the samples that the filters select.
const struct interval *selected_time_span(struct recording *recording, struct task *task);
