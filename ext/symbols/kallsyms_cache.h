// The lists of kernel symbols that a connection has parsed. Recordings of one kernel use the same file.
#pragma once

#include "base/cursor.h"
#include "binary/symbol_lists.h"

struct kallsyms {
    struct symbol_list list;
    uint64_t key; // the same for the same contents
    unsigned references;
};

struct kallsyms_cache {
    pthread_mutex_t lock;            // a guest's kernel may be opened along with the host's
    VECTOR(struct kallsyms *) lists; // the most recently used last
};

// Both give NULL, with the reason, if there is no usable symbol. The caller releases the result.
struct kallsyms *kallsyms_from_file(struct kallsyms_cache *cache, const char *path, const char **failure);
struct kallsyms *kallsyms_from_bytes(struct kallsyms_cache *cache, struct bytes contents, const char **failure);

// Both take NULL.
struct kallsyms *kallsyms_hold(struct kallsyms *kallsyms);
void kallsyms_release(struct kallsyms *kallsyms);

void kallsyms_cache_clear(struct kallsyms_cache *cache);
