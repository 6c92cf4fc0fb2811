// A perf.data recording: what its header says, and where its records are.
#pragma once

#include "base/build_id.h"
#include "perfdata/event.h"
#include "perfdata/records.h"

struct header_entry {
    const char *key, *value;
};

struct recorded_build_id {
    const char *path;
    struct build_id id;
    bool is_guest;
};

struct cpu {
    int64_t cpu, core, socket, node;
};

struct pmu {
    uint32_t type;
    const char *name;
};

struct perf_file {
    const char *path;
    struct file_stamp stamp;
    bool is_stream; // a FIFO or the like, which was copied and cannot be read again
    bool is_pipe_format, is_unfinished, is_simpleperf;
    bool is_timed;             // all its records have times; otherwise a moment is a position in the file
    bool lacks_precise_events; // the CPU's PMU said so, as most in a VM do
    uint64_t missing_bytes;
    unsigned references, unknown_features;
    struct source source;
    struct pool pool;

    VECTOR(struct event *) events;
    pointer_map events_by_id;
    struct bytes features[FEATURE_COUNT]; // the small ones; see perf_file_feature
    struct {
        uint64_t offset, size;
    } sections[FEATURE_COUNT];

    const char *hostname, *os_release, *machine, *cpu_id, *cpu_description;
    uint32_t online_cpus;      // 0 if it was not recorded
    int64_t wall_clock_offset; // Unix time minus a sample's time
    VECTOR(struct header_entry) header;
    VECTOR(struct recorded_build_id) build_ids;
    VECTOR(struct cpu) cpus;
    VECTOR(struct pmu) pmus;
    struct tracepoints *tracepoints;
};

// Reads the header only. With `partial`, a file that was cut off is accepted.
struct perf_file *perf_file_open(const char *path, bool partial, struct task *task);
// A recording of nothing.
struct perf_file *perf_file_empty(const char *path, const struct file_stamp *stamp);
void perf_file_release(struct perf_file *file);

// A feature's bytes, read on first use; empty if there is none.
struct bytes perf_file_feature(struct perf_file *file, enum feature feature, struct task *task);

static inline struct cursor perf_file_cursor(const struct perf_file *file, struct bytes bytes)
{
    return cursor_over(bytes, file->source.big_endian);
}
