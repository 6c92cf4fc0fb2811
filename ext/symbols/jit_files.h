// Finds a process's JIT map or jitdump. These have no build id, and process ids repeat: a file on another machine
// belongs to another process, and a process in a container names its map after the id that it has there.
#pragma once

#include "symbols/dso.h"

// The places to try, in order. The paths are in the set's pool.
typedef VECTOR(const char *) path_list;
void jit_list_map_paths(struct dso_set *set, int64_t pid, path_list *paths);
void jit_list_dump_paths(struct dso_set *set, int64_t pid, const char *recorded_path, path_list *paths);

// Once a container has gone, so has the id. This gives the only map in the user's folders that is not named after
// another process of the recording and describes this one's code; or NULL.
const char *jit_find_map_by_addresses(struct dso *dso);
