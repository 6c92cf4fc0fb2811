#include "streams/callchain.h"

#include "streams/unwinding.h"

enum { USUAL_MOST_FRAMES = 127 }; // kernel.perf_event_max_stack

bool recording_has_stacks(const struct recording *recording)
{
    vector_each (event, &recording->file->events)
        if ((*event)->is_off_cpu)
            return true;
    return recording_has_field(recording, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

bool recording_needs_unwinding(const struct recording *recording)
{
    return recording_has_field(recording, PERF_SAMPLE_STACK_USER);
}

static void append(callchain *chain, struct bytes addresses, bool big_endian)
{
    size_t count = addresses.size / 8;
    if (!count || !vector_reserve(chain, chain->count + count))
        return;
    uint64_t *added = chain->items + chain->count;
    for (size_t i = 0; i < count; i++)
        added[i] = load_u64(addresses.data + 8 * i, big_endian);
    chain->count += count;
}

static void append_deferred(struct sample_stream *stream, callchain *chain, bool big_endian)
{
    if (chain->count < 2 || chain->items[chain->count - 2] != (uint64_t)CONTEXT_USER_DEFERRED)
        return;
    struct deferred_key key = {stream->sample.tid, chain->items[--chain->count]};
    const struct deferred_callchain *rest = map_get(&stream->resolver.timeline->deferred_callchains, &key);
    *vector_last(chain) = PERF_CONTEXT_USER;
    if (rest)
        append(chain, rest->addresses, big_endian);
}

// The index of the first user address, or the count if there is none.
static size_t user_start(const callchain *chain)
{
    size_t index = 0;
    while (index < chain->count && chain->items[index++] != PERF_CONTEXT_USER)
        continue;
    return index;
}

static void append_call_sites(const struct sample *sample, callchain *chain, bool big_endian)
{
    size_t start = user_start(chain);
    if (start == chain->count)
        return;
    chain->count = start + 1;
    (void)vector_push(chain, CHAIN_CALL_SITES);
    size_t count = sample->branches.size / BRANCH_ENTRY_SIZE;
    for (size_t i = 0; i < count; i++)
        (void)vector_push(chain, sample_branch(sample->branches, i, big_endian).from);
    // These are the sizes of the buffer in processors that can keep calls in it.
    if (count == 8 || count == 16 || count == 32)
        (void)vector_push(chain, chain_end_marker(END_OF_BRANCHES));
}

// The limit is on both halves together, unless the user half was deferred.
static bool is_at_limit(const callchain *chain, const struct event *event)
{
    size_t limit = event->most_frames ? event->most_frames : USUAL_MOST_FRAMES;
    if (chain->count < limit)
        return false;
    // Junk in the user half may look like a marker, so none is looked for there.
    size_t start = user_start(chain), markers = 0;
    for (size_t i = 0; i < start; i++)
        markers += chain->items[i] >= (uint64_t)PERF_CONTEXT_MAX;
    return chain->count - markers == limit || chain->count - start == limit;
}

static void insert_link_register(const struct sample *sample, const struct arch *arch, callchain *chain,
                                 bool big_endian)
{
    uint64_t link;
    if (arch->dwarf_link_register < 0 || arch->callchain_holds_link_register ||
        !register_block_get(&sample->user_registers, arch->perf_registers[arch->dwarf_link_register], big_endian,
                            &link))
        return;
    size_t after_leaf = user_start(chain) + 1;
    if (after_leaf > chain->count || !vector_reserve(chain, chain->count + 2))
        return;
    memmove(chain->items + after_leaf + 2, chain->items + after_leaf, (chain->count - after_leaf) * sizeof link);
    chain->items[after_leaf] = CHAIN_LINK_REGISTER;
    chain->items[after_leaf + 1] = arch->return_address_mask ? link & arch->return_address_mask : link;
    chain->count += 2;
}

static void finish_kernel_chain(const struct sample_stream *stream, callchain *chain, bool big_endian)
{
    const struct sample *sample = &stream->sample;
    bool is_cut = is_at_limit(chain, sample->event);
    if (sample->user_registers.mask)
        insert_link_register(sample, stream->recording->arch, chain, big_endian);
    if (is_cut)
        (void)vector_push(chain, chain_end_marker(END_AT_LIMIT));
}

static bool has_address(const callchain *chain)
{
    vector_each (entry, chain)
        if (*entry && *entry < (uint64_t)PERF_CONTEXT_MAX)
            return true;
    return false;
}

bool callchain_read_with(struct sample_stream *stream, struct frame_sites *sites, callchain *chain)
{
    const struct sample *sample = &stream->sample;
    bool big_endian = stream->recording->file->source.big_endian;
    chain->count = 0;
    if (!sample->callchain.data && !sample->user_stack.data)
        return false;
    append(chain, sample->callchain, big_endian);
    append_deferred(stream, chain, big_endian);
    if (sample->branches.size && (sample->event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        append_call_sites(sample, chain, big_endian);
    else if (sample->user_stack.data && user_start(chain) == chain->count)
        append_unwound(stream, sites, chain);
    else
        finish_kernel_chain(stream, chain, big_endian);
    if (has_address(chain))
        return true;
    // An s390 kernel records the user half's marker and no address.
    chain->count = 0;
    if (sample->ip != UNKNOWN)
        (void)vector_push(chain, sample->ip);
    return chain->count;
}

bool callchain_read(struct sample_stream *stream, callchain *chain)
{
    struct frame_sites sites = {stream->recording, stream->task};
    return callchain_read_with(stream, &sites, chain);
}
