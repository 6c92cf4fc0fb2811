#include "streams/unwinding.h"

#include "binary/unwind.h"

enum { MOST_UNWOUND_FRAMES = 4096, ABI_OF_32_BITS = 1 };

struct stack_unwinding {
    struct frame_sites *sites;
    struct resolver *resolver;
    const struct space *space;
    uint64_t moment;
    struct machine_state state;
    struct location location; // of the state's ip
};

static bool read_machine_state(const struct sample_stream *stream, struct machine_state *state)
{
    const struct register_block *block = &stream->sample.user_registers;
    const struct arch *arch = stream->recording->arch;
    bool big_endian = stream->recording->file->source.big_endian;
    *state = (struct machine_state){arch, big_endian, .stack = stream->sample.user_stack, .was_interrupted = true};
    for (unsigned number = 0; number < arch->dwarf_register_count; number++)
        state->is_known[number] =
            register_block_get(block, arch->perf_registers[number], big_endian, &state->registers[number]);
    if (arch->dwarf_stack_pointer < 0 || !state->is_known[arch->dwarf_stack_pointer])
        return false;
    state->stack_address = state->registers[arch->dwarf_stack_pointer];
    return register_block_get(block, arch->perf_ip, big_endian, &state->ip);
}

ALWAYS_INLINE bool locate(struct stack_unwinding *unwinding, uint64_t ip, struct location *location)
{
    return locate_user_code(unwinding->resolver, unwinding->space, unwinding->moment, ip, location);
}

// NULL if the address is in no code.
static const struct frame_site *return_site(struct stack_unwinding *unwinding, uint64_t address)
{
    struct location location;
    if (!locate(unwinding, address, &location))
        return NULL;
    return frame_site_at(unwinding->sites, location, PLACE_OF_RETURN, SITE_RULES | SITE_CALL | SITE_FUNCTION);
}

// Whether an interrupted function without rules has yet to put its return address in the chain, or never does.
static bool returns_early(struct stack_unwinding *unwinding, struct early_return *early)
{
    const struct frame_site *found = frame_site_at(unwinding->sites, unwinding->location, PLACE_OF_CODE, SITE_FUNCTION);
    if (!found)
        return false;
    const struct frame_site here = *found;
    early->has_extended_back_chain = here.has_extended_back_chain;
    const struct frame_site *caller = return_site(unwinding, early->address);
    if (!caller || caller->call == CALL_ABSENT)
        return false;
    if (here.has_no_frame || early->has_pushed_frame_pointer)
        return true;
    bool is_same_dso = caller->place->dso == here.place->dso;
    // The top of the stack may be a variable that holds an old return address, unless that call was to this function.
    if (early->stack_words)
        return is_same_dso && here.function != UNKNOWN && caller->call_target == here.function;
    // The link register is stale after a call, and then it points into this function.
    uint64_t saved;
    if (chained_return_address(&unwinding->state, &saved) == UNWOUND && saved == early->address)
        return false;
    return !is_same_dso || caller->function != here.function;
}

// A register that is no frame pointer may still lead to an address in code: a pointer to a function.
static bool may_be_return_address(struct stack_unwinding *unwinding, uint64_t address)
{
    const struct frame_site *site = return_site(unwinding, address);
    if (!site)
        return false;
    bool is_signal_return = site->rules && site->rules->is_signal_frame;
    return site->call != CALL_ABSENT || !site->starts_function || is_signal_return;
}

static enum unwinding unwind_without_rules(struct stack_unwinding *unwinding)
{
    struct machine_state *state = &unwinding->state;
    struct early_return early;
    if (early_return_address(state, &early) && returns_early(unwinding, &early)) {
        unwind_early(state, &early);
        return UNWOUND;
    }
    enum unwinding result = unwind_by_chain(state);
    return result == UNWOUND && !may_be_return_address(unwinding, state->ip) ? UNWINDING_LOST : result;
}

static enum unwinding unwind_once(struct stack_unwinding *unwinding)
{
    struct machine_state *state = &unwinding->state;
    enum place_kind kind = state->was_interrupted ? PLACE_OF_CODE : PLACE_OF_RETURN;
    const struct frame_site *site = frame_site_at(unwinding->sites, unwinding->location, kind, SITE_RULES);
    if (!site)
        return UNWINDING_LOST;
    bool rests_on_guess = site->rules && state->is_after_frame_without_rules;
    enum unwinding result = site->rules ? unwind_by_rules(state, site->rules) : unwind_without_rules(unwinding);
    if (result != UNWOUND)
        return result;
    if (rests_on_guess && !may_be_return_address(unwinding, state->ip))
        return UNWINDING_LOST;
    return locate(unwinding, state->ip, &unwinding->location) ? UNWOUND : UNWINDING_LOST;
}

void append_unwound(struct sample_stream *stream, struct frame_sites *sites, callchain *chain)
{
    const struct sample *sample = &stream->sample;
    struct stack_unwinding unwinding = {sites, &stream->resolver, sample_space(stream), sample->moment};
    struct machine_state *state = &unwinding.state;
    if (!read_machine_state(stream, state))
        return;
    unwinding.location = resolve_code(unwinding.resolver, unwinding.space, sample->moment, MODE_USER, state->ip);
    (void)vector_push(chain, PERF_CONTEXT_USER);
    (void)vector_push(chain, CHAIN_UNWOUND);
    (void)vector_push(chain, state->ip);
    // Registers are numbered as the kernel's architecture numbers them, so a 32-bit process under a 64-bit one is not
    // unwound. The kernel copies no stack that is being faulted in or torn down.
    bool is_narrow = sample->user_registers.abi == ABI_OF_32_BITS && state->arch->address_size == 8;
    if (is_narrow || !sample->user_stack.size)
        return;
    enum unwinding result = unwind_once(&unwinding);
    for (int depth = 1; result == UNWOUND && depth < MOST_UNWOUND_FRAMES; depth++) {
        if (state->was_interrupted)
            (void)vector_push(chain, CHAIN_INTERRUPTED);
        (void)vector_push(chain, state->ip);
        result = unwind_once(&unwinding);
    }
    if (result == UNWINDING_LOST)
        (void)vector_push(chain, chain_end_marker(END_WITHOUT_RULES));
    else if (result != UNWINDING_ENDS)
        (void)vector_push(chain, chain_end_marker(END_OF_COPY));
}
