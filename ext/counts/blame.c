#include "counts/blame.h"

#include "counts/code_entries.h"
#include "streams/callchain.h"

const struct typing interrupts_masked = UNTYPED("interrupts masked");

static const struct typing no_access = UNTYPED("no memory access"), unknown_caller = UNTYPED("unknown caller"),
                           after_call = UNTYPED("end of a call"), several_paths = UNTYPED("several paths"),
                           unknown_skid = UNTYPED("unknown skid"), not_an_access = UNTYPED("event without access"),
                           no_binary = UNTYPED("no binary"), not_decoded = UNTYPED("instruction not decoded"),
                           not_analysed = UNTYPED("function not analysed");

static struct blame blame_nothing(const struct typing *reason)
{
    return (struct blame){NULL, reason};
}

static struct blame blame_address(struct dso *dso, uint64_t address)
{
    return (struct blame){place_at((struct location){dso, address}, PLACE_OF_ADDRESS)};
}

// `place` is in the same function as the cause.
static struct blame blame_cause(const struct place *place, struct cause cause)
{
    static const struct typing *const reasons[] = {
        [CAUSE_NO_ACCESS] = &no_access,         [CAUSE_CALLER] = &unknown_caller,
        [CAUSE_CALLEE] = &after_call,           [CAUSE_MASKED] = &interrupts_masked,
        [CAUSE_SEVERAL_PATHS] = &several_paths, [CAUSE_SEVERAL_STOPS] = &unknown_skid,
    };
    return cause.step ? (struct blame){place_of_step(place, cause.step)} : blame_nothing(reasons[cause.kind]);
}

// A place whose binary was found and can be decoded.
struct code_place {
    struct place *place;
    struct binary *binary;
};

static bool find_code(struct location location, enum place_kind kind, struct code_place *code, struct task *task)
{
    struct place *place = place_at(location, kind);
    if (!place || !place_with_address(place, task) || place->address == UNKNOWN || !dso_binary(place->dso))
        return false;
    *code = (struct code_place){place, dso_binary(place->dso)};
    return code->binary->arch->instructions;
}

// Of a function in the same binary.
static struct flow_steps flow_of(const struct code_place *code, uint64_t function, struct task *task)
{
    struct analysis *analysis = cached_binary_analysis_at(code->place->dso->cached, function);
    return analysis ? analysis_flow(analysis, function, task) : (struct flow_steps){0};
}

static bool blame_branch(struct location from, struct blame *blame, struct task *task)
{
    struct code_place code;
    if (!find_code(from, PLACE_OF_CODE, &code, task))
        return false;
    const struct flow_step *step = place_flow_step(code.place, task);
    if (!step || !step->branch_kind) // an interrupt's entry, or a binary that is not the one that ran
        return false;
    *blame = blame_cause(code.place, cause_before_branch(code.binary, step));
    return true;
}

// A direct call that went elsewhere came here by way of a PLT entry or a tail call.
static bool may_call(const struct code_place *caller, const struct instruction *call, const struct place *callee)
{
    return call->branch_target == UNKNOWN ||
           (caller->place->dso == callee->dso && call->branch_target == callee->address);
}

static bool has_indirect_branch(const struct code_place *code, uint64_t function, struct task *task)
{
    struct flow_steps flow = flow_of(code, function, task);
    struct instruction branch;
    vector_each (step, &flow) {
        bool may_leave = step->branch_kind == BRANCH_CALL || step->branch_kind == BRANCH_JMP;
        if (may_leave && binary_decode(code->binary, step->address, &branch) && branch.branch_target == UNKNOWN)
            return true;
    }
    return !flow.count;
}

// The one call in a function that can have led to `callee`, or UNKNOWN.
static int64_t only_call_to(const struct code_place *code, uint64_t function, const struct place *callee,
                            struct task *task)
{
    struct flow_steps flow = flow_of(code, function, task);
    int64_t found = UNKNOWN;
    struct instruction call;
    vector_each (step, &flow) {
        if (step->branch_kind != BRANCH_CALL || !binary_decode(code->binary, step->address, &call))
            continue;
        bool is_candidate = may_call(code, &call, callee);
        if (is_candidate ? found != UNKNOWN : has_indirect_branch(code, call.branch_target, task))
            return UNKNOWN;
        if (is_candidate)
            found = (int64_t)step->address;
    }
    return found;
}

static bool blame_caller(const struct route *route, const struct place *callee, struct blame *blame, struct task *task)
{
    struct code_place code;
    struct instruction call;
    if (!find_code(route->from, PLACE_OF_RETURN, &code, task))
        return false;
    int64_t address = place_instruction_address(code.place, task);
    if (address == UNKNOWN || !binary_decode(code.binary, address, &call) || call.branch_kind != BRANCH_CALL ||
        address + call.size != code.place->address)
        return false;
    bool is_direct = call.branch_target != UNKNOWN;
    if (route->kind == ROUTE_OUTER_RETURN)
        address = is_direct ? only_call_to(&code, call.branch_target, callee, task) : UNKNOWN;
    else if (!may_call(&code, &call, callee))
        address = UNKNOWN;
    if (address != UNKNOWN)
        *blame = blame_address(code.place->dso, address);
    return address != UNKNOWN;
}

static struct blame blame_landing(struct recording *recording, const struct landing *landing, const struct route *route,
                                  struct task *task)
{
    const struct event_skid *skid = event_skid(recording, landing->event, task);
    struct dso *dso = landing->place->dso;
    struct stop stop;
    if (!skid || !landing_stop(recording, landing, &stop, task)) {
        if (skid && skid->stops == STOPS_ON)
            return (struct blame){landing->place};
        if (binary_uncertain_site(dso_binary(dso), landing->place->address))
            return blame_nothing(&patched_code);
        return blame_nothing(dso_binary(dso)->arch->instructions ? &not_analysed : &not_decoded);
    }
    stop.ran_on = route->kind == ROUTE_RAN_ON;
    stop.has_flags = route->has_flags && stop.binary->arch == recording->arch;
    stop.flags = route->flags;
    struct cause cause = cause_of_stop(&stop, skid->stops);
    struct blame blame = cause.step == stop.step ? (struct blame){landing->place} : blame_cause(landing->place, cause);
    if (!route->kind || skid->stops != STOPS_AFTER || cause.kind == CAUSE_MASKED || stop_is_part_way(&stop))
        return blame;
    if (route->kind == ROUTE_BRANCH)
        blame_branch(route->from, &blame, task);
    else if (route->from.dso && cause.kind == CAUSE_CALLER)
        blame_caller(route, landing->place, &blame, task);
    return blame;
}

// A powerpc kernel notes the interrupts that come while it has masked them in software, and later runs their handlers
// from this function.
static bool replays_interrupts(struct place *place, struct task *task)
{
    return place->dso->kind == DSO_KERNEL && place_with_symbol(place, task) && place->symbol &&
           strstr(place->symbol, "replay_soft_interrupts");
}

struct blame blame_samples(struct recording *recording, const struct event *event, struct place *sampled,
                           bool may_have_skidded, const struct route *route, struct task *task)
{
    if (!recording->corrects_skid)
        return (struct blame){sampled};
    if (!may_have_skidded)
        return event_nature(recording, event) == EVENT_NO_ACCESS ? blame_nothing(&not_an_access)
                                                                 : (struct blame){sampled};
    if (replays_interrupts(sampled, task))
        return blame_nothing(&interrupts_masked);
    struct landing *landing = landing_at(recording, event, sampled, task);
    if (!landing)
        return blame_nothing(&no_binary);
    if (route->kind || route->has_flags)
        return blame_landing(recording, landing, route, task);
    if (!landing->blame) {
        struct blame blame = blame_landing(recording, landing, route, task);
        landing->blame = arena_copy(&recording->pool.arena, &blame, sizeof blame);
    }
    return landing->blame ? *landing->blame : (struct blame){0};
}

enum route_need blame_route_need(struct recording *recording, const struct landing *landing, struct task *task)
{
    bool has_routes = recording_has_routes(recording);
    struct stop stop;
    // A stack helps only at the start of a function, which a symbol shows without any analysis.
    const struct place *place =
        has_routes || recording_has_stacks(recording) ? place_with_symbol(landing->place, task) : NULL;
    if (!place || (!has_routes && place->symbol_offset > 0) || !landing_stop(recording, landing, &stop, task))
        return NEEDS_NO_ROUTE;
    if (stop.step->is_entry)
        return NEEDS_CALLER;
    bool has_one_way = stop.step->edge_count == 1 && !is_return_edge(stop.step->edges);
    return has_routes && !has_one_way ? NEEDS_ROUTE : NEEDS_NO_ROUTE;
}

struct blame blame_sample(struct sample_stream *stream, struct place *sampled)
{
    struct recording *recording = stream->recording;
    const struct sample *sample = &stream->sample;
    bool may_have_skidded =
        recording->corrects_skid &&
        sample_may_have_skidded(sample, event_nature(recording, sample->event), sample_is_exact(recording, sample));
    struct landing *landing = may_have_skidded ? landing_at(recording, sample->event, sampled, stream->task) : NULL;
    enum route_need need = landing ? blame_route_need(recording, landing, stream->task) : NEEDS_NO_ROUTE;
    struct route route = {0};
    if (need != NEEDS_NO_ROUTE)
        route = sample_route(stream, need == NEEDS_CALLER);
    return blame_samples(recording, sample->event, sampled, may_have_skidded, &route, stream->task);
}

const struct typing *blame_typing(struct blame blame, const struct place *sampled, const struct data_access *access,
                                  struct task *task)
{
    if (!blame.place)
        return blame.reason;
    return blame.place == sampled ? place_typing_for(blame.place, access, task) : place_typing(blame.place, task);
}
