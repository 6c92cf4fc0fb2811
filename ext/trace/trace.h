// The hardware trace in a recording, as chunks that decode independently of each other.
#pragma once

#include "perfdata/sample.h"

struct trace;

struct trace *trace_create(struct perf_file *file);
void trace_free(struct trace *trace);

// Takes each AUXTRACE_INFO, AUXTRACE, AUX, AUX_HW_ID, ITRACE_START, SWITCH, SWITCH_CPU_WIDE and TIME_CONV record, in
// the order of the file.
bool trace_note_record(struct trace *trace, const struct record *record, struct task *task);
bool trace_finish(struct trace *trace, struct task *task);
