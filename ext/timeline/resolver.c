#include "timeline/resolver.h"

void resolver_start(struct resolver *resolver, const struct timeline *timeline)
{
    struct span_cache empty = {.since = 1};
    *resolver = (struct resolver){timeline, .thread = empty, .process = empty};
}

static struct span_cache find_span(const struct history *history, int64_t id, uint64_t moment)
{
    struct span_cache span = {.id = id, .until = UINT64_MAX};
    size_t earlier = history ? vector_count_up_to(&history->epochs, moment, moment) : 0;
    if (earlier) {
        span.epoch = history->epochs.items[earlier - 1];
        span.since = span.epoch.moment;
        span.is_known = true;
    }
    if (history && earlier < history->epochs.count)
        span.until = history->epochs.items[earlier].moment - 1;
    return span;
}

void resolver_find_thread(struct resolver *resolver, int64_t tid, uint64_t moment)
{
    uint64_t key = tid;
    resolver->thread = find_span(map_get(&resolver->timeline->tids, &key), tid, moment);
}

int64_t resolve_pid(struct resolver *resolver, int64_t tid, uint64_t moment)
{
    resolve_comm(resolver, tid, moment);
    return resolver->thread.is_known ? resolver->timeline->threads.items[resolver->thread.epoch.thread].pid
           : tid                     ? UNKNOWN
                                     : 0;
}

void resolver_find_process(struct resolver *resolver, int64_t pid, uint64_t moment)
{
    uint64_t key = pid;
    resolver->process = find_span(map_get(&resolver->timeline->pids, &key), pid, moment);
}

// The kernel's record covers only its main text, and a recording may have none.
static bool may_be_in_kernel(const struct resolver *resolver, enum mode mode, uint64_t ip)
{
    const struct dso *kernel = resolver->timeline->dsos->kernel;
    if (!kernel->has_code)
        return mode == MODE_KERNEL;
    uint64_t start = kernel->first_mapping.start;
    return is_kernel_address(start) ? is_kernel_address(ip) : mode == MODE_KERNEL && ip >= start;
}

struct location resolve_unusual_code(struct resolver *resolver, const struct space *space, uint64_t moment,
                                     enum mode mode, uint64_t ip)
{
    const struct timeline *timeline = resolver->timeline;
    const struct mapping *mapping = NULL;
    if (mode == MODE_GUEST_KERNEL)
        return (struct location){timeline->dsos->guest_kernel, ip};
    if (ip == (uint64_t)UNKNOWN)
        return (struct location){timeline->dsos->nowhere, ip};
    if (mode == MODE_USER || (mode == MODE_UNKNOWN && !is_kernel_address(ip))) {
        mapping = resolve_mapping(resolver, space, LAYER_MAPPED, moment, ip);
        const struct mapping *compiled =
            !mapping || mapping->is_anonymous ? resolve_mapping(resolver, space, LAYER_JIT, moment, ip) : NULL;
        if (compiled)
            mapping = compiled;
        else if (mapping && mapping->is_anonymous && mapping->pid != space->pid && space->jit_map)
            return (struct location){space->jit_map, ip};
    }
    if (!mapping && (mode == MODE_KERNEL || mode == MODE_UNKNOWN)) {
        mapping = resolve_mapping(resolver, timeline->kernel_space, LAYER_MAPPED, moment, ip);
        // Old releases of perf start the kernel's mapping at 0.
        if (mapping && !mapping->start && mode == MODE_UNKNOWN && ip < mapping->dso->anchor_address)
            mapping = NULL;
        if (!mapping && may_be_in_kernel(resolver, mode, ip))
            return (struct location){timeline->dsos->kernel, ip};
    }
    return mapping ? mapping_location(mapping, ip) : (struct location){timeline->dsos->nowhere, ip};
}

struct location resolve_static_data(struct resolver *resolver, const struct space *space, uint64_t moment,
                                    uint64_t address)
{
    const struct space *kernel_space = resolver->timeline->kernel_space;
    const struct mapping *whole =
        resolve_mapping(resolver, is_kernel_address(address) ? kernel_space : space, LAYER_STATIC, moment, address);
    if (!whole)
        return (struct location){0};
    // No record tells of an unmapping: a library is known to be gone only when something else takes its place.
    const struct mapping *mapped =
        is_kernel_address(address) ? NULL : resolve_mapping(resolver, space, LAYER_MAPPED, moment, address);
    if (mapped && mapped->moment > whole->moment && mapped->dso != whole->dso &&
        (mapped->is_anonymous ? mapped->start <= whole->start : mapped->path != whole->path))
        return (struct location){0};
    return mapping_location(whole, address);
}

uint64_t resolve_code_version(const struct resolver *resolver, const struct space *space, uint64_t moment)
{
    uint64_t version = numbers_count_up_to(&resolver->timeline->kernel_space->code_changes, moment);
    return space
               ? hash_mix(version << 32 | numbers_count_up_to(&space->code_changes, moment), (uint64_t)space->id << 40)
               : version;
}
