#include "trace/block_cache.h"

enum { MOST_CACHED_BLOCKS = 1 << 19, LONGEST_INSTRUCTION = 15 };

void block_cache_free(struct block_cache *cache)
{
    map_free(&cache->blocks);
}

// Intel PT does not say which thread runs, so it takes the kernel's symbols to see where that changes.
static void look_for_thread_switch(const struct trace_host *host, const struct trace_context *who,
                                   struct cached_block *cached)
{
    static const char switcher[] = "__switch_to";
    struct waypoint *waypoint = &cached->block.waypoint;
    const char *function = host->function(host->context, who, cached->key.address);
    cached->is_named = function;
    if (waypoint->is_silent && waypoint->passage == PASSAGE_DIRECT && !same_text(function, switcher))
        waypoint->switches_thread = same_text(host->function(host->context, who, waypoint->target), switcher);
}

static void scan_block(const struct trace *trace, const struct trace_host *host, const struct trace_context *who,
                       struct cached_block *cached)
{
    struct block_key key = cached->key;
    enum isa isa = bits(key.view, 0, 3);
    struct trace_code code = host->code(host->context, who, key.address);
    cached->block = straight_run_scan(code.bytes, key.address, isa, bits(key.view, 3, 2));
    cached->owner = code.owner;
    cached->has_bytes = code.bytes.size >= LONGEST_INSTRUCTION;
    cached->is_filtered_out = pt_filters_exclude(&trace->units.pt, code.path, code.offset);
    struct waypoint *waypoint = &cached->block.waypoint;
    if (code.is_unlinked && waypoint->passage == PASSAGE_DIRECT) {
        struct trace_code target = host->code(host->context, who, waypoint->target);
        if (target.owner != code.owner || !target.bytes.size)
            waypoint->passage = PASSAGE_UNLINKED;
    }
    if (isa_is_x86(isa) && who->mode == MODE_KERNEL && cached->block.count)
        look_for_thread_switch(host, who, cached);
}

const struct cached_block *block_cache_read(const struct trace *trace, const struct trace_host *host,
                                            const struct trace_context *who, struct block_key key)
{
    struct block_cache *cache = host->blocks;
    struct cached_block *cached = map_get(&cache->blocks, &key);
    if (!cached) {
        if (cache->blocks.count >= MOST_CACHED_BLOCKS)
            map_free(&cache->blocks);
        // The blocks are about to move.
        if (cache->blocks.count == cache->blocks.capacity)
            memset(cache->recent, 0, sizeof cache->recent);
        cached = map_put(&cache->blocks, &key);
        if (cached)
            scan_block(trace, host, who, cached);
    }
    *recent_block(cache, key.address) = cached;
    return cached;
}
