// The events that were recorded, and which of them a record belongs to.
#pragma once

#include "perfdata/records.h"

enum { MOST_EVENTS = 16384 };

struct perf_file;

struct event {
    int64_t index;
    const char *name;       // unique within the recording
    const char *plain_name; // without PMU and modifiers
    const char *pmu;
    const struct event *leader;

    int64_t type, config, config1, config2, period, frequency, precision;
    uint64_t sample_type, read_format, branch_sample_type, user_registers, interrupt_registers;
    bool has_sample_id, is_inherited, has_switch_records, excludes_user, excludes_kernel;
    uint32_t head_size, access_size, least_sample_size; // see HEAD_FIELDS
    uint32_t source_distance;                           // how many bytes lie before data_src; 0 if that varies
    uint16_t most_frames;  // the kernel cuts a call chain here; 0 if the recording does not say
    bool has_chosen_clock; // its times are on the clock of `perf record -k`, not on the scheduler's
    bool is_off_cpu;       // its periods are the nanoseconds that a thread was blocked
    bool is_only_read;     // its samples are those of its leader, which read its counter
};

bool event_add(struct perf_file *file, struct bytes attribute, struct bytes ids, struct task *task);
void event_name_from_record(struct perf_file *file, const struct record *record);
// Completes the names, once the header has been read.
bool events_finish(struct perf_file *file, struct task *task);

enum { NO_EVENT_ID = 1 << 30 };

// How many bytes lie before the id in a sample, or after it in another record.
size_t event_id_distance(const struct perf_file *file, bool is_sample);
// How many bytes lie before the time in a sample; 0 if it has none, or nothing before it.
size_t event_time_distance(const struct event *event);
// NULL if the record's id belongs to no event.
const struct event *event_of_record(const struct perf_file *file, const struct record *record);

// The kernel takes no request for branches without a kind, so such stacks are those that `perf inject` made from trace.
static inline bool event_has_injected_branches(const struct event *event)
{
    const uint64_t no_kinds = PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_HW_INDEX;
    return (event->sample_type & PERF_SAMPLE_BRANCH_STACK) && !(event->branch_sample_type & ~no_kinds);
}

// For a software event or a tracepoint. When its samples hold their period, the kernel ignores the one asked for.
static inline bool event_has_every_occurrence(const struct event *event)
{
    return event->frequency == UNKNOWN && (event->period == 1 || (event->sample_type & PERF_SAMPLE_PERIOD));
}

static inline bool event_is_software(const struct event *event, int64_t config)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}
