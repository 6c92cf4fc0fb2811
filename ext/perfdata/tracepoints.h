// The names and fields of tracepoints, from the formats stored in the recording.
#pragma once

#include "perfdata/perf_file.h"

const char *tracepoint_name(struct perf_file *file, const struct event *event, struct task *task);
// Appends a JSON object. False if the event's format was not recorded.
bool tracepoint_payload(struct perf_file *file, const struct event *event, struct bytes raw, struct text *json,
                        struct task *task);
void tracepoints_free(struct tracepoints *tracepoints);
