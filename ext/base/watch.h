// The paths that an answer rests on, whether or not a file was there, so that it can be worked out again when one of
// them appears, changes or goes. A zeroed watch is empty.
#pragma once

#include "base/text.h"

struct watched_path {
    uint64_t key, state;
    const char *path;
};

struct watch {
    MAP(struct watched_path) paths;
    struct arena arena;
};

// Call it before reading the path.
void watch_add(struct watch *watch, const char *path);
void watch_add_all(struct watch *watch, const struct watch *other);
bool watch_is_unchanged(const struct watch *watch);
void watch_free(struct watch *watch);
