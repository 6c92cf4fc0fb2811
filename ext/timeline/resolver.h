// Finds the thread and the mapping of a sample. Each thread that reads samples has its own, as a cache.
#pragma once

#include "symbols/dso.h"
#include "timeline/timeline.h"

struct span_cache {
    int64_t id;
    uint64_t since, until;
    struct epoch epoch;
    bool is_known;
};

struct resolver {
    const struct timeline *timeline;
    struct span_cache thread, process;
    struct mapping_hit hits[LAYER_COUNT][16];
};

void resolver_start(struct resolver *resolver, const struct timeline *timeline);

void resolver_find_thread(struct resolver *resolver, int64_t tid, uint64_t moment);
void resolver_find_process(struct resolver *resolver, int64_t pid, uint64_t moment);
struct location resolve_unusual_code(struct resolver *resolver, const struct space *space, uint64_t moment,
                                     enum mode mode, uint64_t ip);

ALWAYS_INLINE bool span_holds(const struct span_cache *span, int64_t id, uint64_t moment)
{
    return span->id == id && moment >= span->since && moment <= span->until;
}

ALWAYS_INLINE const char *resolve_comm(struct resolver *resolver, int64_t tid, uint64_t moment)
{
    if (!span_holds(&resolver->thread, tid, moment))
        resolver_find_thread(resolver, tid, moment);
    return resolver->thread.epoch.comm;
}

// UNKNOWN for a thread that no record tells of.
int64_t resolve_pid(struct resolver *resolver, int64_t tid, uint64_t moment);

// NULL for a process that mapped nothing.
ALWAYS_INLINE const struct space *resolve_space(struct resolver *resolver, int64_t pid, uint64_t moment)
{
    if (!span_holds(&resolver->process, pid, moment))
        resolver_find_process(resolver, pid, moment);
    return resolver->process.epoch.space;
}

ALWAYS_INLINE const struct mapping *resolve_mapping(struct resolver *resolver, const struct space *space,
                                                    enum layer_kind layer, uint64_t moment, uint64_t address)
{
    struct mapping_hit *hit = &resolver->hits[layer][((address >> 20) * 0x9e3779b97f4a7c15ULL) >> 60];
    if (hit->space != space || address < hit->low || address > hit->high || moment < hit->since || moment > hit->until)
        *hit = space_find(space, layer, address, moment);
    return hit->mapping;
}

// `space` is the process's, whatever the mode. An address in no mapping is in the recording's `nowhere`.
ALWAYS_INLINE struct location resolve_code(struct resolver *resolver, const struct space *space, uint64_t moment,
                                           enum mode mode, uint64_t ip)
{
    if (mode == MODE_USER || mode == MODE_KERNEL) {
        const struct mapping *mapping = resolve_mapping(
            resolver, mode == MODE_USER ? space : resolver->timeline->kernel_space, LAYER_MAPPED, moment, ip);
        if (mapping && !mapping->is_anonymous)
            return mapping_location(mapping, ip);
    }
    return resolve_unusual_code(resolver, space, moment, mode, ip);
}

// For an address whose mode was not recorded, such as either end of a branch.
ALWAYS_INLINE struct location resolve_any_code(struct resolver *resolver, const struct space *space, uint64_t moment,
                                               uint64_t ip)
{
    return resolve_code(
        resolver, space, moment,
        is_kernel_address(ip) || !resolve_mapping(resolver, space, LAYER_MAPPED, moment, ip) ? MODE_UNKNOWN : MODE_USER,
        ip);
}

// The binary whose static data holds an address, with the link-time address as the offset; else the dso is NULL.
// Needs timeline_add_static_layers.
struct location resolve_static_data(struct resolver *resolver, const struct space *space, uint64_t moment,
                                    uint64_t address);

// Changes whenever the code that a process or the kernel has mapped does.
uint64_t resolve_code_version(const struct resolver *resolver, const struct space *space, uint64_t moment);
