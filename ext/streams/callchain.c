#include "streams/callchain.h"

#include "binary/unwind.h"

enum { MOST_UNWOUND_FRAMES = 4096 };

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
    if (!vector_reserve(chain, chain->count + count))
        return;
    for (size_t i = 0; i < count; i++)
        chain->items[chain->count + i] = load_u64(addresses.data + 8 * i, big_endian);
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
    for (size_t i = 0; i < sample->branches.size / BRANCH_ENTRY_SIZE; i++)
        (void)vector_push(chain, sample_branch(sample->branches, i, big_endian).from);
}

// The architecture that numbers the registers is the kernel's; a 32-bit process under a 64-bit one is not unwound.
static bool read_machine_state(const struct sample *sample, const struct arch *arch, bool big_endian,
                               struct machine_state *state)
{
    *state = (struct machine_state){.was_interrupted = true, .stack = sample->user_stack};
    for (unsigned number = 0; number < arch->dwarf_register_count; number++)
        state->is_known[number] = register_block_get(&sample->user_registers, arch->perf_registers[number], big_endian,
                                                     &state->registers[number]);
    if (arch->dwarf_stack_pointer < 0 || !state->is_known[arch->dwarf_stack_pointer])
        return false;
    state->stack_address = state->registers[arch->dwarf_stack_pointer];
    return register_block_get(&sample->user_registers, arch->perf_ip, big_endian, &state->ip);
}

static void append_unwound(struct sample_stream *stream, callchain *chain, bool big_endian)
{
    const struct sample *sample = &stream->sample;
    const struct arch *arch = stream->recording->arch;
    struct machine_state state;
    if (user_start(chain) < chain->count || !read_machine_state(sample, arch, big_endian, &state))
        return;
    (void)vector_push(chain, PERF_CONTEXT_USER);
    (void)vector_push(chain, CHAIN_UNWOUND);
    for (int depth = 0; depth < MOST_UNWOUND_FRAMES; depth++) {
        struct location location =
            resolve_code(&stream->resolver, sample_space(stream), sample->moment, MODE_USER, state.ip);
        if (depth && location.dso->kind == DSO_NOWHERE)
            return;
        if (state.was_interrupted)
            (void)vector_push(chain, CHAIN_INTERRUPTED);
        uint64_t address;
        if (!vector_push(chain, state.ip) || !dso_open(location.dso, stream->task))
            return;
        struct binary *binary = dso_binary(location.dso);
        if (!binary || binary->arch != arch || !dso_address_of_offset(location.dso, location.offset, &address) ||
            !binary_unwind(binary, address - !state.was_interrupted, &state))
            return;
    }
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

bool callchain_read(struct sample_stream *stream, callchain *chain)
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
    else if (sample->user_stack.data)
        append_unwound(stream, chain, big_endian);
    else if (sample->user_registers.mask)
        insert_link_register(sample, stream->recording->arch, chain, big_endian);
    if (!chain->count && sample->ip != UNKNOWN)
        (void)vector_push(chain, sample->ip);
    return chain->count;
}
