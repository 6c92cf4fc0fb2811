// Who made whom miss: the loads that found a line in another core's cache, paired with other threads' writes to it.
#pragma once

#include "counts/cachelines.h"

struct conflict {
    struct line_visit writer, reader;
    const char *sharing, *objects;
    int64_t writes, hitm, peer;
};
typedef VECTOR(struct conflict) conflicts;

// Replaces the contents of `found`. The resolver needs recording_add_static_layers.
bool cacheline_list_conflicts(const struct cacheline *line, struct resolver *resolver, conflicts *found,
                              struct task *task);
