// Finds the binaries that can be read for some runs and not for others. The samples in such a one have no function or
// field where it is missing, so all of its rows would look new, or gone.
#pragma once

#include "sql/diff/sides.h"

extern const struct sample_naming naming_by_function, naming_by_type;

// A blind spot of 1% of a run fails the task. Smaller ones are added to `hidden`, which has a period for each event
// group.
bool blind_spots_check(struct sides *sides, const struct sample_naming *naming, double *hidden);

// A binary's name without what differs between runs of one program: a library's version, or a JIT's process.
const char *binary_stem(struct pool *pool, const char *dso);
