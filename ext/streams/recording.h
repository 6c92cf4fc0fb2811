// A recording as a whole, with everything that has been worked out from it so far.
#pragma once

#include "perfdata/sample.h"
#include "session/options.h"
#include "symbols/library.h"

#include <pthread.h>

struct location {
    struct dso *dso;
    uint64_t offset;
};

struct place_entry {
    struct location key;
    struct place *place;
};

struct recording {
    unsigned references;
    struct perf_file *file;
    struct options *options;
    struct library *library;
    const struct arch *arch;
    int64_t cacheline_size;
    bool is_timed;   // its records have times; otherwise a moment is a position in the file
    bool is_spoiled; // an error left something half built, so it must not be read again
    bool has_new_problems;
    const char *open_error; // with keep_going=1, why it has no contents
    struct dso *only_dso;   // set if it is an ELF file

    struct pool pool;
    VECTOR(struct dso *) dsos;
    struct dso *nowhere; // for an address in no mapping
    struct timeline *timeline;
    pthread_mutex_t binaries_lock; // for threads that decode trace, which open binaries as they go
    struct image *kcore;           // the running kernel's code, from `perf record --kcore`
    bool has_looked_for_kcore;
    struct trace *trace;               // set with the timeline
    MAP(struct place_entry) places[3]; // by enum place_kind
    pointer_map stacks, stacks_by_chain, function_names, memos, announced;
};

// `reopened` is NULL, or the file of an earlier opening of the same contents.
struct recording *recording_open(const char *path, struct perf_file *reopened, struct options *options,
                                 struct library *library, struct task *task);
void recording_release(struct recording *recording);
// False if it or one of its binaries has changed on disk.
bool recording_is_current(const struct recording *recording);
bool recording_file_is_current(const struct recording *recording);
// Both go by the names in the header, for want of a build id.
bool recording_is_from_this_host(const struct recording *recording);
bool recording_is_from_this_kernel(const struct recording *recording);
// By the header alone: trace comes from a PMU that has no fixed number.
bool recording_may_have_trace(const struct recording *recording);
// A generous guess, from the header alone, at how many samples or branches it has.
uint64_t recording_most_rows(const struct recording *recording);
void recording_summarize(const struct recording *recording, struct text *summary);

// Reads the records that are not samples, once: threads, mappings and the index of the trace.
struct timeline *recording_timeline(struct recording *recording, struct task *task);

// A list that is built once for each recording. Its rows hold nothing that needs freeing.
struct rows {
    char *items;
    size_t count, capacity, row_size;
};

struct row_source {
    size_t row_size;
    bool (*build)(struct recording *recording, struct rows *rows, struct task *task);
};

const struct rows *recording_rows(struct recording *recording, const struct row_source *source, struct task *task);
bool rows_append(struct rows *rows, const void *items, size_t count);

#define rows_add(rows, ...) rows_append(rows, &(__VA_ARGS__), 1)
#define rows_each(type, row, rows)                                                                                     \
    for (type * (row) = (type *)(rows)->items; (row) && (row) != (type *)(rows)->items + (rows)->count; (row)++)
