#include "streams/origin.h"

#include "timing.h"

static const struct event *sampling_event(const struct event *event)
{
    return event->is_only_read ? event->leader : event;
}

bool event_is_timer(const struct event *event)
{
    event = sampling_event(event);
    return event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) || event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

// The generic events have `cycles` in their names, and Intel's own have `clk`.
static bool counts_cycles(const struct event *event)
{
    return strcasestr(event->plain_name, "cycles") || strcasestr(event->plain_name, "clk");
}

enum event_nature event_nature(const struct recording *recording, const struct event *event)
{
    event = sampling_event(event);
    if (event->type == PERF_TYPE_TRACEPOINT || same_text(event->pmu, "kprobe") || same_text(event->pmu, "uprobe"))
        return EVENT_NO_ACCESS;
    if (event_is_always_exact(recording, event))
        return EVENT_IS_EXACT;
    if (event_is_timer(event) || counts_cycles(event))
        return EVENT_SKIDS;
    return event->type == PERF_TYPE_SOFTWARE ? EVENT_NO_ACCESS : EVENT_COUNTS;
}

bool recording_has_routes(const struct recording *recording)
{
    return recording_has_field(recording, PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER);
}

// The registers are those of the interrupt, which some processors take later than they note the ip.
static bool register_at_ip(const struct sample_stream *stream, unsigned number, uint64_t *value)
{
    const struct sample *sample = &stream->sample;
    bool big_endian = stream->recording->file->source.big_endian;
    const struct register_block *block = &sample->interrupt_registers;
    if (!block->mask && sample->mode == MODE_USER)
        block = &sample->user_registers;
    uint64_t ip;
    if (register_block_get(block, stream->recording->arch->perf_ip, big_endian, &ip) && ip != (uint64_t)sample->ip)
        return false;
    return register_block_get(block, number, big_endian, value);
}

static enum route_kind read_branch_stack(const struct sample_stream *stream, bool starts_function, uint64_t *from)
{
    enum { LONGEST_RUN = 1 << 16 };
    const struct sample *sample = &stream->sample;
    uint64_t ip = sample->ip, filter = sample->event->branch_sample_type;
    bool has_every_branch = (filter & PERF_SAMPLE_BRANCH_ANY) && !(filter & PERF_SAMPLE_BRANCH_CALL_STACK);
    bool has_calls = filter & (PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL_STACK);
    if (!has_every_branch && !(has_calls && starts_function))
        return ROUTE_UNKNOWN;
    for (size_t i = 0; i < sample->branches.size / BRANCH_ENTRY_SIZE && i < 2; i++) {
        struct branch_entry newest = sample_branch(sample->branches, i, stream->recording->file->source.big_endian);
        if (newest.from == ip && !i) // the interrupt itself, or the sampled branch
            continue;
        *from = newest.from;
        if (newest.to == ip && newest.from)
            return ROUTE_BRANCH;
        return has_every_branch && newest.to < ip && ip - newest.to < LONGEST_RUN ? ROUTE_RAN_ON : ROUTE_UNKNOWN;
    }
    return ROUTE_UNKNOWN;
}

// The chain's entry after the ip, unless that is a marker.
static bool second_frame(const struct sample *sample, bool big_endian, uint64_t *address)
{
    struct cursor chain = cursor_over(sample->callchain, big_endian);
    uint64_t first = cursor_u64(&chain);
    if (first >= (uint64_t)PERF_CONTEXT_MAX)
        first = cursor_u64(&chain);
    *address = cursor_u64(&chain);
    return first == (uint64_t)sample->ip && *address && *address < (uint64_t)PERF_CONTEXT_MAX;
}

// At a function's first instruction, the return address is in the link register or on top of the stack.
static enum route_kind read_return_address(const struct sample_stream *stream, uint64_t *address)
{
    const struct sample *sample = &stream->sample;
    const struct arch *arch = stream->recording->arch;
    bool big_endian = stream->recording->file->source.big_endian;
    if (arch->dwarf_link_register >= 0) {
        if (register_at_ip(stream, arch->perf_registers[arch->dwarf_link_register], address))
            return ROUTE_RETURN;
    } else if (sample->mode == MODE_USER && sample->user_stack.size >= arch->address_size) {
        *address = load_unsigned(sample->user_stack.data, arch->address_size, big_endian);
        return ROUTE_RETURN;
    }
    if (!second_frame(sample, big_endian, address))
        return ROUTE_UNKNOWN;
    bool is_unwound_by_table = sample->mode == MODE_KERNEL && arch->dwarf_link_register < 0;
    return arch->callchain_holds_link_register || is_unwound_by_table ? ROUTE_RETURN : ROUTE_OUTER_RETURN;
}

struct route sample_route(struct sample_stream *stream, bool starts_function)
{
    const struct instruction_set *instructions = stream->recording->arch->instructions;
    struct route route = {0};
    uint64_t from = 0, flags;
    route.kind = read_branch_stack(stream, starts_function, &from);
    if (route.kind == ROUTE_UNKNOWN && starts_function)
        route.kind = read_return_address(stream, &from);
    if (route.kind != ROUTE_UNKNOWN && route.kind != ROUTE_RAN_ON)
        route.from = resolve_any_code(&stream->resolver, sample_space(stream), stream->sample.moment, from);
    const struct timing_rules *rules = instructions ? instructions->timing : NULL;
    if (route.kind != ROUTE_BRANCH && rules && rules->outcome &&
        register_at_ip(stream, rules->flags_register, &flags)) {
        route.has_flags = true;
        route.flags = flags & rules->condition_flags;
    }
    return route;
}
