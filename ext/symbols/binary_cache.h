// The binaries of one connection, so that recordings of the same build share what was read and worked out.
#pragma once

#include "binary/binary.h"

struct cached_binary {
    struct binary *binary;
    struct analysis *analysis;
    uint64_t key;
    unsigned references;
};

struct binary_cache {
    VECTOR(struct cached_binary *) binaries; // the most recently used last
};

// Takes over `binary`, and frees it if the cache has its equal. The caller releases the result.
struct cached_binary *binary_cache_share(struct binary_cache *cache, struct binary *binary);
// Binaries that are in use stay valid, but are not shared again.
void binary_cache_clear(struct binary_cache *cache);

void cached_binary_release(struct cached_binary *cached);
// False if one of its files has changed. Such a file must not be read: it is mapped.
bool cached_binary_is_current(const struct cached_binary *cached);
struct analysis *cached_binary_analysis(struct cached_binary *cached);
