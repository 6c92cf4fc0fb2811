// Threads, processes and their address spaces over time, and what else the records between the samples say.
#pragma once

#include "streams/recording.h"
#include "timeline/space.h"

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

struct timeline {
    MAP(struct history) tids, pids;
    VECTOR(struct thread) threads;
    VECTOR(struct space *) spaces;
    struct space *kernel_space;
    struct dso *kernel, *guest_kernel;
    bool has_static_layers;

    VECTOR(uint64_t) checkpoints; // positions of records, evenly spread
    MAP(struct deferred_callchain) deferred_callchains;
    struct bytes embedded_kallsyms;
    uint64_t lost_records, lost_samples, throttles, unknown_records, unfinished_maps;
};

void timeline_free(struct timeline *timeline);

// Changes to threads are applied in the order of time.
struct change {
    uint64_t moment;
    enum { CHANGE_COMM, CHANGE_EXEC, CHANGE_FORK, CHANGE_EXISTING, CHANGE_EXIT } kind;
    int64_t time, pid, tid, parent_pid, parent_tid;
    const char *comm;
    size_t order; // in the file
};
bool timeline_apply(struct recording *recording, struct timeline *timeline, const struct change *change);
// The newest space of a process, made if it has none.
struct space *timeline_current_space(struct recording *recording, struct timeline *timeline, int64_t pid);
struct space *timeline_add_space(struct recording *recording, struct timeline *timeline, int64_t pid);
