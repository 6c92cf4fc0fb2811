#include "counts/owner.h"

#include "counts/owner_search.h"

static const char no_stack[] = "no stack", stack_ends[] = "caller not known", not_analysed[] = "function not analysed";

// Of functions that ran between a call and the next frame, and left none of their own.
enum { MOST_UNSEEN_FUNCTIONS = 3 };

// On powerpc, a call from the same binary skips two instructions.
enum { LOCAL_ENTRY_OFFSET = 8 };

// One step up the stack: from what was found in a function, to what its caller passed.
struct ascent {
    struct recording *recording;
    struct task *task;
    struct routine callee;
    const struct finding *found;
};

static bool routine_of_place(struct place *place, struct routine *routine, struct task *task)
{
    if (!place_with_address(place, task) || place->address == UNKNOWN)
        return false;
    return routine_at(place->dso, place->address - (place->kind == PLACE_OF_RETURN), routine, task);
}

bool expect_owners(struct place *place, struct task *task)
{
    if (!place_with_address(place, task))
        return false;
    if (place->dso->cached)
        cached_binary_keep_lineages(place->dso->cached);
    return true;
}

static bool is_callee(const struct ascent *ascent, const struct dso *dso, uint64_t address)
{
    uint64_t distance = address - ascent->callee.lineage->entry;
    bool has_local_entry = dso_binary(dso)->arch->instructions->abi.entry_register != NO_REGISTER;
    return dso->cached == ascent->callee.dso->cached &&
           (!distance || (has_local_entry && distance == LOCAL_ENTRY_OFFSET));
}

// Replaces the leads of a finding with what a call passes for them.
static struct finding pass_through(const struct ascent *ascent, struct routine caller, const struct lineage_call *call,
                                   const struct finding *found)
{
    struct finding passed = {found->owner};
    for (const struct lead *lead = found->leads; lead < found->leads + found->lead_count; lead++)
        finding_add(&passed,
                    search_link(ascent->recording, caller, call->arguments[lead->argument], lead->trail, ascent->task));
    return passed;
}

static bool take_same_parameters(struct type *a, struct type *b)
{
    const struct prototype *first = a ? type_prototype(a) : NULL;
    const struct prototype *second = b ? type_prototype(b) : NULL;
    if (!first || !second || first->parameter_count != second->parameter_count)
        return false;
    for (size_t i = 0; i < first->parameter_count; i++)
        if (!type_equals(first->parameters[i], second->parameters[i]))
            return false;
    return true;
}

// An indirect call may have gone to some other function, which then jumped here with other arguments. So it counts only
// if it passes the types that the callee takes.
static bool passes_parameter_types(const struct ascent *ascent, struct routine caller, const struct lineage_call *call)
{
    if (take_same_parameters(call->type, ascent->callee.lineage->type))
        return true;
    for (unsigned i = 0; i < ascent->found->lead_count; i++) {
        unsigned argument = ascent->found->leads[i].argument;
        struct type *parameter = ascent->callee.lineage->parameters[argument];
        const struct pointee *passed = caller.lineage->links.items[call->arguments[argument]].pointee;
        if (!parameter || !passed || !passed->type || !type_has_at(passed->type, &passed->probe, parameter))
            return false;
    }
    return true;
}

// A library may have several versions of one name.
static bool has_name_at(const struct symbol *symbols, size_t count, uint64_t address, const char *name)
{
    for (size_t i = count_up_to(symbols, count, sizeof *symbols, address); i-- && symbols[i].address == address;) {
        const char *own = symbols[i].linkage_name;
        if (starts_with(own, name) && (!own[strlen(name)] || own[strlen(name)] == '@'))
            return true;
    }
    return false;
}

// A symbol that the loader finds is looked for in the callee's binary first.
static struct location target_of(const struct ascent *ascent, struct routine caller, const struct lineage_call *call)
{
    struct dso *dso = ascent->callee.dso;
    struct symbol_table *table = binary_symbols(dso_binary(dso));
    uint64_t entry = ascent->callee.lineage->entry;
    if (call->import) {
        if (has_name_at(table->symbols.items, table->symbols.count, entry, call->import) ||
            has_name_at(table->aliases.items, table->aliases.count, entry, call->import))
            return (struct location){dso, entry};
        const struct symbol *symbol = symbol_table_named(table, call->import);
        if (symbol && symbol->is_code)
            return (struct location){dso, symbol->address};
    }
    return call_target(ascent->recording, caller.dso, call, ascent->task);
}

// libc picks one of several versions of a string function when it is loaded.
static bool resolves_to_callee(const struct ascent *ascent, struct routine resolver)
{
    vector_each (address, &resolver.lineage->code_addresses)
        if (is_callee(ascent, resolver.dso, *address))
            return true;
    return false;
}

// What may have run between a call and the callee.
struct gap {
    unsigned functions;
    bool may_call; // or else they only jump on: a chain of frame pointers lacks the caller of a leaf that has no frame
};

static bool follow_call(const struct ascent *ascent, struct routine caller, const struct lineage_call *call,
                        struct gap gap, struct finding *result);

// Gives what all the calls of a function that may lead to the callee agree on. False if there is none.
static bool follow_unseen(const struct ascent *ascent, struct routine unseen, struct gap gap, struct finding *result)
{
    bool has_found = false;
    *result = (struct finding){0};
    vector_each (call, &unseen.lineage->calls) {
        struct gap rest = {gap.functions - 1, gap.may_call && call->is_tail};
        struct finding passed;
        if ((call->is_tail || gap.may_call) && follow_call(ascent, unseen, call, rest, &passed)) {
            finding_add(result, &passed);
            has_found = true;
        }
    }
    return has_found;
}

// False if the call is not known to lead to the callee.
static bool follow_call(const struct ascent *ascent, struct routine caller, const struct lineage_call *call,
                        struct gap gap, struct finding *result)
{
    struct finding found = *ascent->found;
    if (call->target == UNKNOWN && !call->import) {
        if (!passes_parameter_types(ascent, caller, call))
            return false;
    } else {
        struct location target = target_of(ascent, caller, call);
        struct routine unseen;
        if (!target.dso)
            return false;
        if (!is_callee(ascent, target.dso, target.offset)) {
            if (!gap.functions || !routine_at(target.dso, target.offset, &unseen, ascent->task) ||
                target.offset - unseen.lineage->entry > LOCAL_ENTRY_OFFSET)
                return false;
            if (!(call->import && resolves_to_callee(ascent, unseen)) && !follow_unseen(ascent, unseen, gap, &found))
                return false;
        }
    }
    *result = pass_through(ascent, caller, call, &found);
    return true;
}

// A frame from a branch stack is at the call, and any other after it.
static const struct lineage_call *call_of_frame(const struct lineage *lineage, const struct place *frame)
{
    uint64_t address = frame->address;
    bool is_return = frame->kind == PLACE_OF_RETURN;
    size_t count = vector_count_up_to(&lineage->calls, address, address - is_return);
    const struct lineage_call *call = count ? &lineage->calls.items[count - 1] : NULL;
    return call && !call->is_tail && address == (is_return ? call->return_address : call->address) ? call : NULL;
}

// What is known in one frame's function.
struct foothold {
    struct routine routine;
    struct finding found;
};

static struct foothold climb(const struct ascent *ascent, struct place *frame, bool may_lack_frame)
{
    struct foothold next = {0};
    const struct lineage_call *call =
        routine_of_place(frame, &next.routine, ascent->task) ? call_of_frame(next.routine.lineage, frame) : NULL;
    if (!call ||
        !follow_call(ascent, next.routine, call, (struct gap){MOST_UNSEEN_FUNCTIONS, may_lack_frame}, &next.found))
        next.found.owner = UNOWNED(stack_ends);
    return next;
}

static const struct foothold *keep_foothold(struct recording *recording, uint64_t key, struct foothold foothold)
{
    const struct foothold *kept = arena_copy(&recording->pool.arena, &foothold, sizeof foothold);
    return kept && pointer_map_set(&recording->owner_findings, key, kept) ? kept : NULL;
}

// Many stacks share each step, so it is kept. `found` lives as long as the recording.
static const struct foothold *climb_once(const struct ascent *ascent, struct place *frame, bool may_lack_frame)
{
    struct recording *recording = ascent->recording;
    uint64_t key = hash_mix(hash_mix(may_lack_frame, (uintptr_t)ascent->found) + 1, (uintptr_t)frame);
    const struct foothold *kept = pointer_map_get(&recording->owner_findings, key);
    return kept ? kept : keep_foothold(recording, key, climb(ascent, frame, may_lack_frame));
}

static bool has_leads(const struct finding *found)
{
    return !found->owner.reason && found->lead_count;
}

// `caller` is the frame above the function that `start` is in.
static struct owner follow_stack(struct recording *recording, const struct foothold *start, const struct stack *stack,
                                 size_t caller, struct task *task)
{
    const struct foothold *at = start;
    for (; has_leads(&at->found); caller++) {
        if (!stack || caller >= stack->depth)
            return UNOWNED(stack && stack->depth > 1 ? stack_ends : no_stack);
        bool is_unwound = recording_needs_unwinding(recording);
        if (dso_binary(at->routine.dso)->is_kernel)
            is_unwound = recording->arch->dwarf_link_register < 0; // by its own tables
        struct ascent ascent = {recording, task, at->routine, &at->found};
        at = climb_once(&ascent, stack->frames[caller].place, caller == 1 && !is_unwound);
        if (!at)
            return UNOWNED(stack_ends);
    }
    return is_empty_finding(&at->found) ? UNOWNED(untraced_pointer) : at->found.owner;
}

// With these reasons the instruction accesses none of the program's data.
static bool may_have_owner(const struct typing *typing)
{
    static const char *const reasons[] = {"no debug info",      "untyped pointer",    "conflicting types",
                                          "no matching member", "unnamed stack data", "unnamed static data"};
    for (size_t i = 0; typing->type_reason && i < LENGTH(reasons); i++)
        if (!strcmp(typing->type_reason, reasons[i]))
            return true;
    return !typing->type_reason;
}

// A data address in a global variable says more than the code does.
static bool find_owner_by_data(struct recording *recording, const struct charge *charge, struct routine routine,
                               struct owner *owner, struct task *task)
{
    const struct typing *typing = charge->typing;
    if (!typing->variable || typing == place_typing(charge->blame.place, task))
        return false;
    struct pointee pointee = {typing->model,
                              pool_intern(&recording->pool, typing->variable, strcspn(typing->variable, "[")),
                              STORAGE_GLOBAL, .is_accessed = true, .probe = {.offset = typing->type_offset}};
    return owner_of_pointee(recording, routine, &pointee, direct_trail(true), owner);
}

static struct foothold search_access(struct recording *recording, const struct charge *charge, struct task *task)
{
    struct foothold start = {0};
    struct place *blamed = charge->blame.place;
    start.found.owner = UNOWNED(charge->typing->type_reason);
    if (!blamed || !may_have_owner(charge->typing))
        return start;
    start.found.owner = UNOWNED(not_analysed);
    if (!routine_of_place(blamed, &start.routine, task))
        return start;
    struct owner by_data;
    const struct lineage *lineage = start.routine.lineage;
    size_t count = vector_count_up_to(&lineage->accesses, address, blamed->address);
    const struct lineage_access *access = count ? &lineage->accesses.items[count - 1] : NULL;
    if (find_owner_by_data(recording, charge, start.routine, &by_data, task))
        start.found.owner = by_data;
    else if (access && access->address == (uint64_t)blamed->address)
        start.found = *search_link(recording, start.routine, access->link, direct_trail(access->is_word), task);
    return start;
}

static const struct foothold *foothold_of_charge(struct recording *recording, const struct charge *charge,
                                                 struct task *task)
{
    uint64_t key = hash_mix(hash_mix(2, (uintptr_t)charge->blame.place) + 2, (uintptr_t)charge->typing);
    const struct foothold *kept = pointer_map_get(&recording->owner_findings, key);
    return kept ? kept : keep_foothold(recording, key, search_access(recording, charge, task));
}

bool owner_needs_stack(struct recording *recording, const struct charge *charge, struct task *task)
{
    const struct foothold *start = foothold_of_charge(recording, charge, task);
    return start && has_leads(&start->found);
}

// A sample at a function's first instruction may be charged to the call, one frame up.
static bool is_charged_to_caller(const struct charge *charge, const struct stack *stack, struct task *task)
{
    struct place *blamed = charge->blame.place;
    if (!stack || stack->depth < 2 || blamed == charge->sampled || stack->frames[1].place->dso != blamed->dso)
        return false;
    return place_with_instruction(blamed, task) && blamed->branch_kind == BRANCH_CALL &&
           place_instruction_address(stack->frames[1].place, task) == blamed->address;
}

struct owner owner_of_charge(struct recording *recording, const struct charge *charge, const struct stack *stack,
                             struct task *task)
{
    const struct foothold *start = foothold_of_charge(recording, charge, task);
    if (!start)
        return UNOWNED(not_analysed);
    bool skips_frame = has_leads(&start->found) && is_charged_to_caller(charge, stack, task);
    return follow_stack(recording, start, stack, skips_frame ? 2 : 1, task);
}

struct owner owner_of_argument(struct recording *recording, const struct stack *stack, size_t frame, unsigned argument,
                               struct task *task)
{
    if (!stack || frame >= stack->depth || argument >= MOST_ARGUMENTS)
        return UNOWNED(no_stack);
    struct place *place = stack->frames[frame].place;
    uint64_t key = hash_mix(hash_mix(3, (uintptr_t)place) + 3, argument);
    const struct foothold *kept = pointer_map_get(&recording->owner_findings, key);
    if (!kept) {
        struct foothold start = {.found = {.lead_count = 1, .leads = {{argument, direct_trail(true)}}}};
        if (!routine_of_place(place, &start.routine, task))
            start.found.owner = UNOWNED(place->dso->cached ? not_analysed : "no binary");
        kept = arena_copy(&recording->pool.arena, &start, sizeof start);
        if (!kept || !pointer_map_set(&recording->owner_findings, key, kept))
            return UNOWNED(not_analysed);
    }
    return follow_stack(recording, kept, stack, frame + 1, task);
}
