// Framing: the records of a recording, read through a window. Compressed records are replaced by their contents.
#pragma once

#include "base/cursor.h"
#include "base/file.h"
#include "base/task.h"
#include "perfdata/format.h"

#include <byteswap.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

// A position is a part's index above an offset in that part.
enum { PART_SHIFT = 41, MOST_PARTS = 2048 };

// One file of a recording. Only a recording made with --threads has several.
struct part {
    const char *path;
    int descriptor;
    struct file_stamp stamp;
    uint64_t start, end;
    bool may_end_midway; // a last record that is incomplete is left out, and counted in `leftover`
    bool may_grow;
    bool may_hold_messages; // a pipe, into which perf's stderr may have been merged
    uint64_t leftover;
    struct expansion *expansion;
};

// The times of some samples. Those that perf makes up, which have the top bit set, are never the latest.
struct sample_times {
    uint64_t earliest;
    int64_t latest; // -1 if there is none
};

#define NO_SAMPLE_TIMES ((struct sample_times){UINT64_MAX, -1})

ALWAYS_INLINE void sample_times_add(struct sample_times *times, uint64_t time)
{
    if (time < times->earliest)
        times->earliest = time;
    if ((int64_t)time > times->latest)
        times->latest = (int64_t)time;
}

// The records from one checkpoint, `key`, up to the next, `stop`.
struct outlined_times {
    uint64_t key, stop;
    struct sample_times times;
    bool has_switches;
};

struct source {
    VECTOR(struct part) parts;
    size_t time_distance;                      // how many bytes lie before the time in every sample; 0 if that varies
    MAP(struct outlined_times) outlined_times; // where an outline saw them in passing
    bool big_endian;
};

struct record {
    uint32_t type;
    uint16_t misc;
    uint64_t position;
    struct bytes body;     // valid until the next record is read
    uint64_t payload_size; // of the trace or tracing data that follows the record
};

struct record_reader {
    struct source *source;
    struct task *task;
    uint64_t position, stop;
    bool keeps_compressed;
    VECTOR(uint8_t) window;
    const uint8_t *at, *end;
};

void source_free(struct source *source);
uint64_t source_size(const struct source *source);
// Reads bytes that a reader has already passed.
bool source_read(struct source *source, uint64_t position, void *buffer, size_t size, struct task *task);
bool source_fail_at(const struct source *source, uint64_t position, const char *cause, struct task *task);

// Reads the records that start from `position` up to `stop`. Position 0 is the first record.
void record_reader_open(struct record_reader *reader, struct source *source, uint64_t position, uint64_t stop,
                        struct task *task);
void record_reader_close(struct record_reader *reader);
bool record_read_slowly(struct record_reader *reader, struct record *record);

// Through a copy, so that the caller's record can stay in registers.
ALWAYS_INLINE bool record_read_aside(struct record_reader *reader, struct record *record)
{
    struct record copy = {0};
    bool is_read = record_read_slowly(reader, &copy);
    *record = copy;
    return is_read;
}

// False at the end, and on an error.
ALWAYS_INLINE bool record_read(struct record_reader *reader, struct record *record)
{
    size_t left = reader->end - reader->at;
    if (left < RECORD_HEADER_SIZE || reader->position >= reader->stop)
        return record_read_aside(reader, record);
    struct perf_event_header header;
    memcpy(&header, reader->at, sizeof header);
    if (__builtin_expect(reader->source->big_endian != HOST_IS_BIG_ENDIAN, false))
        header = (struct perf_event_header){bswap_32(header.type), bswap_16(header.misc), bswap_16(header.size)};
    size_t size = header.size;
    if (header.type - 1 >= RECORD_ATTR - 1 || size < RECORD_HEADER_SIZE || size > left)
        return record_read_aside(reader, record);
    *record = (struct record){
        header.type, header.misc, reader->position, {reader->at + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE}, 0};
    reader->at += size;
    reader->position += size;
    return true;
}

static inline bool record_is_switch(const struct record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline uint64_t sample_time_at(const struct record *record, size_t distance, bool big_endian)
{
    return record->body.size >= distance + 8 ? load_u64(record->body.data + distance, big_endian) : UINT64_MAX;
}

static inline uint64_t record_payload_position(const struct record *record)
{
    return record->position + RECORD_HEADER_SIZE + record->body.size;
}

// The size of the record at `header`, without the data that may follow it.
uint64_t record_size(const uint8_t *header, bool big_endian);
