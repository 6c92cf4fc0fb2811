// A recorded process that is still running on this machine. Through /proc it shows its own files, which may be in a
// container or deleted.
#pragma once

#include "symbols/dso_set.h"

// False too for a later process that was given the same id.
bool process_still_runs(const struct dso_set *set, int64_t pid);
// The id by which it knows itself, which differs in a pid namespace.
int64_t process_inner_pid(int64_t pid);
