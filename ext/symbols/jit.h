// Names for code that was compiled at run time.
#pragma once

#include "symbols/dso.h"

// Reads the jitdump that `marker` maps, and appends a mapping for each piece of its code. A missing file only sets the
// dso's status.
bool jitdump_load(struct dso *dso, const struct mapping *marker, mapping_list *code_mappings);
void jit_map_load(struct dso *dso);
