// The names and fields of tracepoints, from the formats stored in the recording.
#pragma once

#include "perfdata/flag_words.h"
#include "perfdata/perf_file.h"

// `system:name`, whatever the event was called. NULL if it is no tracepoint, or its format was not recorded.
const char *tracepoint_name(struct perf_file *file, const struct event *event, struct task *task);
// Appends a JSON object. False if the event's format was not recorded.
bool tracepoint_payload(struct perf_file *file, const struct event *event, struct bytes raw, struct text *json,
                        struct task *task);
// Appends the same for a person to read: `name=value name=value`.
void tracepoint_line(struct perf_file *file, const struct event *event, struct bytes raw, struct text *line,
                     struct task *task);
void tracepoints_free(struct tracepoints *tracepoints);

// Where a number lies in the raw data of an event's samples.
struct tracepoint_field {
    uint32_t offset, size; // the size is 0 if the event has no such number
    bool is_signed;
    const struct flag_words *words; // or NULL
};

struct tracepoint_field tracepoint_field(struct perf_file *file, const struct event *event, const char *name,
                                         struct task *task);

// 0 if the sample lacks the field.
ALWAYS_INLINE uint64_t tracepoint_number(const struct tracepoint_field *field, struct bytes raw, bool big_endian)
{
    if (field->offset + field->size > raw.size)
        return 0;
    if (field->size == 8)
        return load_u64(raw.data + field->offset, big_endian);
    if (field->size == 4)
        return load_u32(raw.data + field->offset, big_endian);
    return field->size ? load_unsigned(raw.data + field->offset, field->size, big_endian) : 0;
}

ALWAYS_INLINE int64_t tracepoint_signed_number(const struct tracepoint_field *field, struct bytes raw, bool big_endian)
{
    return sign_extend(tracepoint_number(field, raw, big_endian), field->size * 8);
}
