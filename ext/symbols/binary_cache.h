// The binaries of one connection, so that recordings of the same build share what was read and worked out.
#pragma once

#include "binary/binary.h"
#include "symbols/kallsyms_cache.h"

// The reader that has analysed a function, and so is asked about it from then on.
struct reader_binding {
    uint64_t key; // see cached_binary_stretch_key
    unsigned reader;
};

struct cached_binary {
    struct binary *binary;
    struct analysis *analyses[MOST_READERS]; // each is made on first use
    MAP(struct reader_binding) bindings;
    unsigned reader_count; // one more than the highest in `bindings`
    uint64_t key;          // 0 unless it has been in the cache
    uint64_t last_use;     // the cache's `use_count` then
    unsigned references;

    // For a kernel or a module that is put together: see kernel_parts.h.
    struct dso *owner; // that does so, and may be gone afterwards
    struct kernel_parts *parts;
    struct kallsyms *kallsyms; // that its symbols point into, or NULL

    struct cached_binary *base; // a module's kernel, or NULL
    pthread_mutex_t lock;
    bool is_whole;
};

struct binary_cache {
    pointer_map binaries; // by key
    uint64_t use_count;
    struct kallsyms_cache kallsyms;
};

// Takes over `binary`. The caller releases the result.
struct cached_binary *cached_binary_create(struct binary *binary);
// Takes over `fresh`, and releases it if the cache has its equal. The caller releases the result.
struct cached_binary *binary_cache_share(struct binary_cache *cache, struct cached_binary *fresh);
// Frees the oldest of those that no recording uses, until they are few enough bytes.
void binary_cache_trim(struct binary_cache *cache);
// Binaries that are in use stay valid, but are not shared again.
void binary_cache_clear(struct binary_cache *cache);

void cached_binary_release(struct cached_binary *cached);
// False if one of its files has changed, so that no more of it can be loaded.
bool cached_binary_is_current(const struct cached_binary *cached);
// False if a .dwo or .dwp file that it looked for has come, changed or gone.
bool cached_binary_has_same_split_files(const struct cached_binary *cached);
// The binary with its code and its BTF, which for a kernel may have to be unpacked first. Any thread may call it.
struct binary *cached_binary_whole(struct cached_binary *cached);

// The same for all of a function's addresses, as far as the symbols tell.
uint64_t cached_binary_stretch_key(struct cached_binary *cached, uint64_t address);
void cached_binary_bind(struct cached_binary *cached, uint64_t key, unsigned reader);
// The reader that has analysed the function at an address, or else the first.
unsigned cached_binary_reader_at(struct cached_binary *cached, uint64_t address);

// Any analysis of a binary gives the same answers. These are NULL when memory runs out.
// That of a reader. The first reader's must be made before another thread asks for its own.
struct analysis *cached_binary_analysis_of(struct cached_binary *cached, unsigned reader);
// The first reader's.
struct analysis *cached_binary_analysis(struct cached_binary *cached);
// The one to ask about an instruction, so that its function is analysed only once.
struct analysis *cached_binary_analysis_at(struct cached_binary *cached, uint64_t address);
// As analysis_keep_lineages, for all.
void cached_binary_keep_lineages(struct cached_binary *cached);
