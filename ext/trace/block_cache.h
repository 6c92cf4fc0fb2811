// The blocks of code that a trace has led through, so that each instruction is decoded once. The readers of one thread
// may share a cache.
#pragma once

#include "trace/decoder.h"
#include "trace/waypoint.h"

struct cached_block {
    struct block_key {
        uint64_t address, view;
    } key;
    struct straight_run block;
    void *owner;          // of code that is missing
    bool has_bytes;       // enough for an instruction, even if they are none
    bool is_filtered_out; // of the trace, by its address
    bool is_named;        // it is x86 kernel code, and has a symbol
};
ASSERT_KEY(struct block_key, address, view);

// Zeroed, it is empty.
struct block_cache {
    MAP(struct cached_block) blocks;
    const struct cached_block *recent[8192]; // by address, since this is quicker than the map
};

void block_cache_free(struct block_cache *cache);

// A view is all besides the address that a block depends on. `optional` has the WAYPOINT_ kinds that the unit reports.
// An enum isa is added to it.
static inline uint64_t block_view(const struct trace_context *who, unsigned optional)
{
    return who->address_space << 8 | who->mode << 5 | optional << 3;
}

ALWAYS_INLINE const struct cached_block **recent_block(struct block_cache *cache, uint64_t address)
{
    return &cache->recent[(address ^ address >> 12) % LENGTH(cache->recent)];
}

// It is valid until the next call. NULL if memory runs out.
const struct cached_block *block_cache_read(const struct trace *trace, const struct trace_host *host,
                                            const struct trace_context *who, struct block_key key);
