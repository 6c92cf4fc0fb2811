// The steps of all CPUs in one order. A chunk of Intel PT may hold many turns of many threads, so chunk by chunk a
// thread that moves between CPUs would be seen out of order. Here each CPU has a lane, and the one whose next turn is
// the earliest goes first.
#pragma once

#include "trace/lane.h"

// Whether the trace needs this, and has the times that it takes.
bool trace_needs_merging(const struct trace *trace);

struct trace_turns *trace_turns_create(const struct trace *trace, const struct trace_host *host,
                                       const struct trace_filter *filter);
void trace_turns_free(struct trace_turns *turns);
// As trace_lane_read_steps.
bool trace_turns_read(struct trace_turns *turns, struct trace_steps *steps, struct task *task);
