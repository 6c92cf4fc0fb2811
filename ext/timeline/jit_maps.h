// Code in anonymous memory can be named only by a JIT map. This decides whose.
#pragma once

#include "timeline/mappings.h"

// Made if the process has none yet. NULL when memory runs out.
struct dso *jit_map_dso(struct mapping_records *mappings, int64_t pid);
// Call it once the space has all its mappings, for a parent before its children.
void space_choose_jit_map(struct mapping_records *mappings, struct space *space);
