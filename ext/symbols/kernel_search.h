// Chooses the places that a kernel's or a module's parts are read from (see kernel_parts.h), and says how that went.
#pragma once

#include "symbols/dso.h"

// Gives an open kernel or module a binary, if it has none and any part of one is there.
void kernel_search_for_parts(struct dso *dso);
// Reads the parts, and sets `file`, `debug_file` and `status` by them.
void kernel_search_describe(struct dso *dso);
