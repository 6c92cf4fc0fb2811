// Matches the fragments that the kernel announced with the buffers that perf copied, and cuts those into chunks.
#pragma once

#include "trace/trace.h"

struct trace_queues *trace_queues_create(void);
void trace_queues_free(struct trace_queues *queues);

// These take an AUXTRACE and an AUX record. False if memory runs out.
bool trace_note_buffer(struct trace *trace, const struct record *record);
bool trace_note_fragment(struct trace *trace, const struct record *record);

// Fills in the trace's chunks, its losses and its counts of what is lacking, after the last record.
void trace_cut_chunks(struct trace *trace, struct task *task);
