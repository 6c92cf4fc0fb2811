// A recording as streams and counts read it, with everything that has been worked out from it so far.
// session/opening.h makes and releases it.
#pragma once

#include "perfdata/sample.h"
#include "streams/selection.h"
#include "timeline/resolver.h"
#include "types/generic.h"

struct recording {
    struct perf_file *file;
    const struct arch *arch;
    int64_t cacheline_size;
    unsigned threads;
    bool corrects_skid, has_inlined_frames;
    const struct selection *selection;
    const type_patterns *generic_types;
    const char *open_error; // with keep_going=1, why it has no contents

    struct pool pool;
    struct dso_set dsos;
    struct timeline *timeline;
    struct selector *selector; // set with the timeline, if there are filters
    bool has_read_sideband;
    pointer_map stacks, stacks_by_chain, memos, announced;
    pointer_map owner_findings; // see counts/owner_search.h

    // For the session.
    struct options *options;
    struct saved_profile *saved; // which stands in for the file, or NULL
    unsigned references;
    bool is_spoiled; // an error left something half built, so it must not be read again
};

void recording_free_contents(struct recording *recording);

// By the header alone: trace comes from a PMU that has no fixed number.
bool recording_may_have_trace(const struct recording *recording);
// A generous guess, from the header alone, at how many samples or branches it has.
uint64_t recording_most_rows(const struct recording *recording);

// Reads the records that are not samples, once: threads, mappings and the index of the trace. Then it
// prepares the filters.
struct timeline *recording_timeline(struct recording *recording, struct task *task);
// The timeline with what data addresses need. It opens every binary.
bool recording_add_static_layers(struct recording *recording, struct task *task);
// Starts a zeroed resolver, and leaves a started one alone. Reads the timeline.
bool resolver_open(struct resolver *resolver, struct recording *recording, struct task *task);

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
