// Reads several binaries at once, each on one thread, when a query is known to need them all. It only fills caches.
#pragma once

#include "symbols/place.h"

// With NEEDS_FLOW, the types are those of the instructions just before.
enum { NEEDS_SYMBOLS = 1, NEEDS_LINES = 2, NEEDS_TYPES = 4, NEEDS_FLOW = 8 };

struct place_work {
    uint64_t address;
    struct place *place;
};

struct binary_work {
    uint64_t key; // the cached binary, or the dso if it has none
    struct dso *dso;
    VECTOR(struct place_work) places;
};

struct preparation {
    unsigned threads, needs;
    MAP(struct binary_work) binaries;
    VECTOR(struct dso *) unopened;
};

// `place` may be NULL.
bool preparation_add(struct preparation *preparation, struct dso *dso, struct place *place, struct task *task);
// Frees it too.
bool preparation_run(struct preparation *preparation, struct task *task);
