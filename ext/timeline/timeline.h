// Threads, processes and their address spaces over time, and what else the records between the samples say.
#pragma once

#include "symbols/dso_set.h"
#include "timeline/space.h"
#include "trace/trace.h"

// What a thread was called, or which address space a process had, from a moment on.
struct epoch {
    uint64_t moment;
    const char *comm;
    struct space *space;
    size_t thread; // in `threads`
};

struct history {
    uint64_t key; // a tid or pid
    VECTOR(struct epoch) epochs;
};

struct thread {
    int64_t pid, tid, parent_pid, parent_tid, start_time, end_time;
    const char *comm;
};

struct deferred_callchain {
    struct deferred_key {
        int64_t tid;
        uint64_t cookie;
    } key;
    struct bytes addresses;
};
ASSERT_KEY(struct deferred_key, tid, cookie);

struct timeline {
    struct dso_set *dsos; // what its mappings show; its spaces and names are in that set's pool
    struct trace *trace;
    MAP(struct history) tids, pids;
    VECTOR(struct thread) threads;
    space_list spaces;
    struct space *kernel_space;
    bool has_static_layers;

    VECTOR(uint64_t) checkpoints; // positions of records, evenly spread
    MAP(struct deferred_callchain) deferred_callchains;
    uint64_t lost_records, lost_samples, throttles, unknown_records, unfinished_maps;
};

void timeline_free(struct timeline *timeline);

// Changes to threads are applied in the order of time.
struct thread_change {
    uint64_t moment;
    enum { CHANGE_COMM, CHANGE_EXEC, CHANGE_FORK, CHANGE_EXISTING, CHANGE_EXIT } kind;
    int64_t time, pid, tid, parent_pid, parent_tid;
    const char *comm;
    size_t order; // in the file
};
bool timeline_apply(struct timeline *timeline, const struct thread_change *change);
// The newest space of a process, made if it has none.
struct space *timeline_current_space(struct timeline *timeline, int64_t pid);
struct space *timeline_add_space(struct timeline *timeline, int64_t pid);
