// An address space over time: which mapping held an address at a given moment.
#pragma once

#include "base/vector.h"
#include "symbols/mapping.h"

// The mappings that have one start and end, oldest first.
struct mapping_run {
    uint64_t start, end;
    uint32_t first, count;
    uint32_t longer; // the nearest earlier run that ends later, counted from 1
};

struct layer {
    mapping_list mappings;
    VECTOR(struct mapping_run) runs;
};

enum layer_kind {
    LAYER_MAPPED,
    LAYER_JIT,    // compiled code, which lies within anonymous mappings
    LAYER_STATIC, // the whole extent of each binary, by link-time address
    LAYER_COUNT
};

struct space {
    int64_t id, pid;
    struct layer layers[LAYER_COUNT];
    VECTOR(uint64_t) code_changes; // their moments
    const struct space *parent, *before_exec;
    uint64_t birth;
    struct mapping program; // the code of the file that was executed, if that is known
    struct dso *jit_map;    // names the anonymous code that it inherited, and that its children do
    bool ends_in_exec;
};

// An answer, with the addresses and moments for which it holds.
struct mapping_hit {
    const struct space *space;
    const struct mapping *mapping;    // or NULL
    uint64_t low, high, since, until; // all inclusive
};

// Call after adding mappings in the order of time, before any look-up.
bool layer_finish(struct layer *layer);
void space_free(struct space *space);
struct mapping_hit space_find(const struct space *space, enum layer_kind kind, uint64_t address, uint64_t moment);
