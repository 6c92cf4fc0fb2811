// Names for code that was compiled at run time.
#pragma once

#include "symbols/dso.h"

// Reads the jitdump that `marker` maps, and adds its code to the space. A missing file only sets the dso's status.
bool jitdump_load(struct dso *dso, struct space *space, const struct mapping *marker);
void jit_map_load(struct dso *dso);
