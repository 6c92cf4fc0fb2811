// An address space over time: which mapping held an address at a given moment.
//
// A forked space has only what it mapped itself, and finds the rest in its ancestors, as they were at each fork. So
// that a long chain of forks is not walked one by one, its spaces share a *lineage*: one layer with all that they hand
// down.
#pragma once

#include "timeline/layer.h"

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

    const struct space *founder;   // the ancestor at the top of its long chain; NULL if it is in none
    size_t inherited[LAYER_COUNT]; // how many mappings of the founder's lineage it has
    struct layer *lineage;         // of a founder: one of each kind
};

// By id, so parents come before their children.
typedef VECTOR(struct space *) space_list;

// Call after adding the mappings of one kind in the order of time, before any look-up.
bool spaces_finish_layer(const space_list *spaces, enum layer_kind kind);
void space_free(struct space *space);
struct mapping_hit space_find(const struct space *space, enum layer_kind kind, uint64_t address, uint64_t moment);
