// Reads binaries on several threads, when a query is known to need them all. It only fills caches.
//
// Each binary first gets one thread. Threads that are left over then help with those that are not finished, as further
// readers: see reader_shares.h.
#pragma once

#include "symbols/reader_shares.h"

// What is worked out for each place.
enum {
    NEEDS_SYMBOLS = 1,
    NEEDS_LINES = 2,
    NEEDS_TYPES = 4,
    NEEDS_FLOW = 8, // with NEEDS_TYPES; the types are then those of the instructions just before
    NEEDS_INLINED = 16,
    NEEDS_SOURCE_FRAMES = 32,
};

struct binary_work {
    uint64_t key; // the cached binary, or else the dso
    struct dso *dso;
    place_works places;

    pthread_mutex_t lock; // for the first of its readers to divide the places
    bool is_divided, allows_help;
    struct reader_shares shares;
};

struct preparation {
    unsigned threads, needs;
    MAP(struct binary_work) binaries;
    VECTOR(struct dso *) unopened;
    pointer_map added; // by preparation_add_once
};

// `place` may be NULL.
bool preparation_add(struct preparation *preparation, struct dso *dso, struct place *place, struct task *task);
// For a caller that meets a place many times. It takes NULL too.
void preparation_add_once(struct preparation *preparation, struct place *place, struct task *task);
// Frees it too.
bool preparation_run(struct preparation *preparation, struct task *task);
