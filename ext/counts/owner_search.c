#include "counts/owner_search.h"

const char several_owners[] = "several owners", untraced_pointer[] = "untraced pointer";
static const char temporary[] = "temporary object";

enum { DEEPEST_CALLEE = 8, MOST_VISITS = 8192 };

struct visit {
    struct visit_key {
        uint64_t link;
        struct trail trail;
    } key;
};
ASSERT_KEY(struct visit_key, link, trail);

struct owner_search {
    struct recording *recording;
    struct routine routine;
    struct task *task;
    unsigned depth;           // of calls below the function that is on the stack
    MAP(struct visit) visits; // made and to be made, in order
    struct finding finding;
};

bool routine_at(struct dso *dso, uint64_t address, struct routine *routine, struct task *task)
{
    struct analysis *analysis = dso->cached ? cached_binary_analysis_at(dso->cached, address) : NULL;
    *routine = (struct routine){dso, analysis ? analysis_lineage(analysis, address, task) : NULL};
    return routine->lineage;
}

static struct trail without_offsets(struct trail trail)
{
    struct trail blurred = direct_trail(trail.is_exact);
    blurred.loads = trail.loads > 0;
    blurred.reach = trail.reach;
    return blurred;
}

static struct trail displaced_by(struct trail trail, int64_t distance)
{
    if (!trail.reach)
        trail.reach = (int16_t)(magnitude(distance) < INT16_MAX ? distance : INT16_MAX);
    if (!trail.loads) {
        trail.is_exact &= !distance;
    } else if (trail.offsets[0] != UNKNOWN_OFFSET) {
        int64_t offset = plus(trail.offsets[0], distance);
        trail.offsets[0] = magnitude(offset) < INT32_MAX ? (int32_t)offset : UNKNOWN_OFFSET;
    }
    return trail;
}

// From where the pointer was loaded.
static struct trail with_load(struct trail trail)
{
    memmove(trail.offsets + 1, trail.offsets, sizeof trail.offsets - sizeof *trail.offsets);
    trail.offsets[0] = 0;
    trail.reach = 0;
    trail.loads += trail.loads <= REMEMBERED_LOADS;
    return trail;
}

// From the pointer that the first load gives.
static struct trail without_load(struct trail trail)
{
    memmove(trail.offsets, trail.offsets + 1, sizeof trail.offsets - sizeof *trail.offsets);
    trail.offsets[REMEMBERED_LOADS - 1] = UNKNOWN_OFFSET;
    trail.loads--;
    trail.reach = 0;
    return trail;
}

static void add_owner(struct finding *finding, struct owner owner)
{
    struct owner *kept = &finding->owner;
    if (kept->reason || !(owner.name || owner.reason))
        return;
    if (owner.reason || !kept->name)
        *kept = owner;
    else if (strcmp(kept->name, owner.name) != 0 || kept->function != owner.function)
        *kept = UNOWNED(several_owners);
}

static void add_lead(struct finding *finding, struct lead lead)
{
    for (struct lead *other = finding->leads; other < finding->leads + finding->lead_count; other++) {
        if (other->argument != lead.argument || !other->trail.loads != !lead.trail.loads)
            continue;
        if (memcmp(&other->trail, &lead.trail, sizeof lead.trail) != 0) {
            other->trail = without_offsets(other->trail);
            other->trail.is_exact &= lead.trail.is_exact;
        }
        return;
    }
    if (finding->lead_count < MOST_LEADS)
        finding->leads[finding->lead_count++] = lead;
    else
        add_owner(finding, UNOWNED(several_owners));
}

void finding_add(struct finding *finding, const struct finding *other)
{
    add_owner(finding, other->owner);
    for (unsigned i = 0; i < other->lead_count; i++)
        add_lead(finding, other->leads[i]);
}

static struct ownership_rules rules_for(const struct recording *recording, struct routine routine)
{
    return (struct ownership_rules){recording->generic_types, dso_binary(routine.dso)->is_kernel};
}

static bool is_in_library(struct routine routine)
{
    return routine.dso->name && is_library_binary(routine.dso->name);
}

static bool find_member(const struct pointee *pointee, struct trail trail, const struct ownership_rules *rules,
                        struct owner *owner)
{
    struct probe probe = pointee->probe;
    // The callee loaded a pointer from a known place in what it was given.
    if (!pointee->is_accessed && trail.loads) {
        probe.length = 0;
        int64_t offset = trail.offsets[0] == UNKNOWN_OFFSET ? -1 : plus(probe.offset, trail.offsets[0]);
        if (offset >= 0 && offset < pointee->type->size)
            probe.offset = offset;
    }
    // A pointer to the start of a struct is not to its first member, if the access lies beyond that.
    bool is_placed = trail.loads && trail.offsets[0] != UNKNOWN_OFFSET;
    if (!pointee->is_accessed && !is_placed && !probe.offset && trail.reach)
        probe.length = trail.reach > 0 ? trail.reach + 1ULL : ANY_LENGTH;
    bool is_exact = pointee->is_accessed || is_placed || (!trail.loads && trail.is_exact);
    const char *global = pointee->storage == STORAGE_GLOBAL ? pointee->variable : NULL;
    enum reach_of_use use = is_exact ? USE_IS_EXACT : USE_IS_OPEN;
    if (pointee->is_accessed && !trail.loads)
        use = USE_IS_ACCESS;
    return owner_within(pointee->type, global, &probe, use, rules, owner);
}

// A number that addresses are computed from, such as the start of a kernel's direct map, holds nothing.
static bool is_base_of_addresses(const struct pointee *global)
{
    return global->type ? global->type->kind == TYPE_INTEGER : ends_with(global->variable, "_base");
}

bool owner_of_pointee(struct recording *recording, struct routine routine, const struct pointee *pointee,
                      struct trail trail, struct owner *owner)
{
    struct ownership_rules rules = rules_for(recording, routine);
    if (is_in_library(routine))
        return false;
    if (pointee->storage == STORAGE_GLOBAL && !pointee->variable) // memory ran out
        return false;
    if (pointee->type && find_member(pointee, trail, &rules, owner))
        return true;
    *owner = (struct owner){pointee->variable, .member_id = UNKNOWN};
    if (pointee->storage == STORAGE_GLOBAL)
        return !trail.loads || !is_base_of_addresses(pointee);
    if (!pointee->storage || (trail.loads && !type_holds_memory(pointee->type, &rules)))
        return false;
    if (pointee->storage == STORAGE_LOCAL)
        owner->function = routine.lineage->name;
    else
        *owner = UNOWNED(temporary);
    return true;
}

static void plan_visit(struct owner_search *search, uint32_t link, struct trail trail)
{
    struct visit_key key = {link, trail};
    if (search->visits.count == MOST_VISITS || !map_put(&search->visits, &key))
        add_owner(&search->finding, UNOWNED(untraced_pointer));
}

static void plan_inputs(struct owner_search *search, const struct link *link, struct trail trail)
{
    for (uint32_t i = 0; i < link->input_count; i++)
        plan_visit(search, search->routine.lineage->inputs.items[link->first_input + i], trail);
}

// An iterator, a closure or a spilled pointer only passes on what was stored in it.
static void visit_frame(struct owner_search *search, struct trail trail)
{
    if (!trail.loads) {
        add_owner(&search->finding, UNOWNED(temporary));
        return;
    }
    unsigned count = 0;
    vector_each (store, &search->routine.lineage->stores)
        count += store->offset == trail.offsets[0] && store->link != LINK_NUMBER;
    if (!count)
        add_owner(&search->finding, UNOWNED(untraced_pointer));
    struct trail rest = count > 1 ? without_offsets(without_load(trail)) : without_load(trail);
    vector_each (store, &search->routine.lineage->stores)
        if (store->offset == trail.offsets[0])
            plan_visit(search, store->link, rest);
}

static const struct finding *search_at_depth(struct owner_search search, uint32_t link, struct trail trail);

static struct location exported_by(struct dso *dso, const char *name)
{
    const struct symbol *symbol = dso->cached ? symbol_table_named(binary_symbols(dso_binary(dso)), name) : NULL;
    return symbol && symbol->is_code ? (struct location){dso, symbol->address} : (struct location){0};
}

struct location call_target(struct recording *recording, struct dso *caller, const struct lineage_call *call,
                            struct task *task)
{
    if (!call->import)
        return call->target == UNKNOWN ? (struct location){0} : (struct location){caller, call->target};
    struct location found = exported_by(caller, call->import);
    bool is_operator_new = starts_with(call->import, "_Zn");
    if (!starts_with(call->import, "_Z") || is_operator_new)
        return found;
    for (size_t i = 0; !found.dso && i < recording->dsos.all.count; i++) {
        struct dso *dso = recording->dsos.all.items[i];
        bool is_library = dso->name && is_library_binary(dso->name) && strstr(dso->name, "c++");
        if (is_library && dso_open(dso, task) && dso->cached && dso_binary(dso)->arch == dso_binary(caller)->arch)
            found = exported_by(dso, call->import);
    }
    return found;
}

// What a function returns. NULL if that is not known, as for memory that it allocates.
static const struct finding *search_callee(struct owner_search *search, const struct link *result, struct trail trail)
{
    const struct lineage_call *call = &search->routine.lineage->calls.items[result->number];
    struct owner_search inner = {search->recording, .task = search->task, .depth = search->depth + 1};
    struct location target = call_target(search->recording, search->routine.dso, call, search->task);
    if (!target.dso || inner.depth > DEEPEST_CALLEE ||
        !routine_at(target.dso, target.offset, &inner.routine, search->task))
        return NULL;
    const struct lineage *callee = inner.routine.lineage;
    uint32_t link = callee->results[result->is_second_result];
    if (callee->links.items[link].input_count == 1)
        link = callee->inputs.items[callee->links.items[link].first_input];
    const struct finding *found = search_at_depth(inner, link, trail);
    // The callee's variables are gone once it has returned.
    return found->owner.reason || found->owner.function || is_empty_finding(found) ? NULL : found;
}

static void visit_result(struct owner_search *search, const struct link *result, struct trail trail)
{
    const struct lineage_call *call = &search->routine.lineage->calls.items[result->number];
    const struct finding *found = search_callee(search, result, trail);
    if (found) {
        add_owner(&search->finding, found->owner);
        for (unsigned i = 0; i < found->lead_count; i++)
            plan_visit(search, call->arguments[found->leads[i].argument], found->leads[i].trail);
    } else if (call->returns_argument && call->import && !result->is_second_result) {
        plan_visit(search, call->arguments[0], without_offsets(trail));
    } else if (result->input_count) {
        plan_inputs(search, result, with_load(trail));
    } else if (result->local && !is_in_library(search->routine)) {
        add_owner(&search->finding, (struct owner){result->local, search->routine.lineage->name, .member_id = UNKNOWN});
    } else {
        add_owner(&search->finding, UNOWNED(untraced_pointer));
    }
}

static void visit(struct owner_search *search, const struct link *link, struct trail trail)
{
    struct owner owner;
    switch (link->kind) {
    case LINK_NUMBER: break;
    case LINK_FRAME: visit_frame(search, trail); break;
    case LINK_ARGUMENT:
        trail.reach = 0; // a string routine reads past the end of its buffer
        add_lead(&search->finding, (struct lead){link->number, trail});
        break;
    case LINK_LOAD: plan_inputs(search, link, with_load(trail)); break;
    case LINK_MERGE: plan_inputs(search, link, without_offsets(trail)); break;
    case LINK_RESULT: visit_result(search, link, trail); break;
    case LINK_INDEX:
        trail.is_exact = false;
        plan_inputs(search, link, without_offsets(trail));
        break;
    case LINK_VALUE:
        if (link->pointee && owner_of_pointee(search->recording, search->routine, link->pointee, trail, &owner))
            add_owner(&search->finding, owner);
        else
            plan_inputs(search, link, displaced_by(trail, link->number));
        break;
    default: add_owner(&search->finding, UNOWNED(untraced_pointer));
    }
}

static const struct finding *search_at_depth(struct owner_search search, uint32_t link, struct trail trail)
{
    static const struct finding failure = {{.reason = untraced_pointer, .member_id = UNKNOWN}};
    struct recording *recording = search.recording;
    const struct lineage *lineage = search.routine.lineage;
    uint64_t key =
        hash_bytes(&trail, sizeof trail, hash_mix(hash_mix(0, (uintptr_t)lineage), link * 16ULL + search.depth));
    const struct finding *kept = pointer_map_get(&recording->owner_findings, key);
    if (kept || !task_continues(search.task, "finding owners", -1))
        return kept ? kept : &failure;
    plan_visit(&search, link, trail);
    for (size_t i = 0; i < search.visits.count && !search.finding.owner.reason; i++) {
        struct visit_key next = search.visits.items[i].key;
        visit(&search, &lineage->links.items[next.link], next.trail);
    }
    map_free(&search.visits);
    kept = arena_copy(&recording->pool.arena, &search.finding, sizeof search.finding);
    return kept && pointer_map_set(&recording->owner_findings, key, kept) ? kept : &failure;
}

const struct finding *search_link(struct recording *recording, struct routine routine, uint32_t link,
                                  struct trail trail, struct task *task)
{
    return search_at_depth((struct owner_search){recording, routine, task}, link, trail);
}
