// The problems of a hardware trace.
#pragma once

#include "counts/problems.h"

// Those that the index of the trace shows.
void add_trace_problems(struct recording *recording, struct rows *problems);
// Those that take decoding.
bool add_gap_problems(struct recording *recording, struct rows *problems, struct task *task);
