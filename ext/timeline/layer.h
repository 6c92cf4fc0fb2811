// Mappings in the order of time, where a newer one hides the older ones that it overlaps. A JIT or a growing heap makes
// thousands that all overlap, so they are indexed by a segment tree.
//
// The mappings' starts and ends cut the addresses into *pieces*, which are the tree's leaves. Each mapping is listed in
// the few nodes that together cover its pieces, so those that hold an address are in the nodes above its leaf.
#pragma once

#include "base/vector.h"
#include "symbols/mapping.h"

struct layer {
    mapping_list mappings;
    VECTOR(uint64_t) cuts; // piece i runs from cut i to just before the next
    // With n cuts, the leaf of piece i is node n + i, and the parent of node k is k / 2.
    size_t *list_starts; // in `lists`, for each node and one more
    uint32_t *lists;     // positions in `mappings`, ascending within each node
};

// An answer, with the addresses and moments for which it holds.
struct mapping_hit {
    const struct space *space;
    const struct mapping *mapping;    // or NULL
    uint64_t low, high, since, until; // all inclusive
};

// Call after adding the mappings, before any look-up.
bool layer_finish(struct layer *layer);
void layer_free(struct layer *layer);

// Sets hit->mapping to the newest of the first `visible` mappings that holds the address, and narrows the hit's
// addresses. Returns the oldest of the later mappings that hold it, or NULL.
const struct mapping *layer_find(const struct layer *layer, uint64_t address, size_t visible, struct mapping_hit *hit);
