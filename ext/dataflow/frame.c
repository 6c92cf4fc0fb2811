// Which object a place in the stack frame holds. Objects whose lifetimes do not overlap share places, and the source
// describes only those that have a name. A temporary shows itself when its address is held by a parameter of inlined
// code, or passed to a function.
//
// Compilers move instructions out of the scopes that they belong to. So where no variable is in scope, a place holds
// the object that was last, or is next, seen there.
#include "dataflow/views.h"

// A store most often prepares what is seen next, and a load reads what was seen before. The other direction counts as
// this many times further, after as many steps again.
enum { UNLIKELY_DIRECTION = 8 };

#define UNRELATED UINT64_MAX

static bool is_in_scope(const struct fact *fact, uint32_t step)
{
    return fact->first <= step && step < fact->end;
}

// Whether it is of a pointer to a struct that is passed as a parameter.
static bool is_use(const struct fact *fact)
{
    return fact->is_parameter && !fact->is_object && is_aggregate(fact->type) && fact->type->size;
}

static bool overlap(const struct fact *a, const struct fact *b)
{
    return minus(a->offset, b->offset) < b->type->size && minus(b->offset, a->offset) < a->type->size;
}

// How far past its offset a fact can bear on a place.
static int64_t reach_of(const struct fact *fact)
{
    if (fact->is_hint && fact->guessed_size)
        return fact->guessed_size;
    return fact->type->size && !fact->type->is_declaration ? fact->type->size : INT64_MAX;
}

// Positions for fact_at, in the order of node_each_fact. They last until the next list is asked for.
struct fact_list {
    const uint32_t *items;
    size_t count;
};

// A large frame has thousands of facts and of accesses, but few places. So the facts are sifted once for each place.
static struct fact_list facts_near(struct function *function, uint32_t node, int64_t low, int64_t high)
{
    enum { MOST_POSITIONS = 1 << 22 };
    struct nearby_key key = {node, function->nodes.items[node].last_fact, low, high};
    if (!key.last_fact)
        return (struct fact_list){0};
    struct nearby_facts *nearby = map_get(&function->nearby, &key);
    if (!nearby) {
        if (function->nearby_positions.count > MOST_POSITIONS) {
            map_free(&function->nearby);
            function->nearby_positions.count = 0;
        }
        nearby = map_put(&function->nearby, &key);
        if (!nearby)
            return (struct fact_list){0};
        nearby->first = function->nearby_positions.count;
        node_each_fact (fact, function, node)
            if (minus(high, fact->offset) >= 0 && minus(low, fact->offset) < reach_of(fact))
                (void)vector_push(&function->nearby_positions, fact - function->facts.items + 1);
        nearby->end = function->nearby_positions.count;
    }
    if (nearby->first == nearby->end)
        return (struct fact_list){0};
    return (struct fact_list){function->nearby_positions.items + nearby->first, nearby->end - nearby->first};
}

// A pointer into a variable tells of no new object. It may even be a list's head that was taken for one of its entries.
static bool lies_on_variable(struct function *function, uint32_t node, const struct fact *pointer)
{
    struct fact_list facts = facts_near(function, node, pointer->offset, plus(pointer->offset, pointer->type->size));
    vector_each (position, &facts) {
        const struct fact *fact = fact_at(function, *position);
        if (fact->is_object && is_in_scope(fact, pointer->first) && overlap(fact, pointer))
            return true;
    }
    return false;
}

// A variable whose class is only declared reaches at most to the next object that is there at the same time.
static int64_t guess_size(const struct function *function, uint32_t node, const struct fact *variable)
{
    int64_t size = LARGEST_OBJECT;
    node_each_fact (fact, function, node) {
        int64_t distance = minus(fact->offset, variable->offset);
        bool is_at_same_time = is_in_scope(variable, fact->first) || is_in_scope(fact, variable->first);
        if (distance > 0 && distance < size && fact->type->size && is_at_same_time)
            size = distance;
    }
    return size;
}

// Whether the code that leads up to a call sets a register, which may otherwise be left over from another call.
static bool is_set_for_call(const struct function *function, uint32_t call, unsigned reg)
{
    const struct step *steps = function->steps.items;
    uint32_t start = call, block_start = function->blocks.items[steps[call].block].first;
    while (start > block_start && steps[start - 1].branch_kind != BRANCH_CALL)
        start--;
    for (uint32_t i = steps[start].first_change; i < steps[call].first_change; i++)
        if (function->changes.items[i].cell == reg)
            return true;
    return false;
}

static void add_passed_object(struct function *function, uint32_t index, unsigned argument)
{
    const struct step *call = &function->steps.items[index];
    unsigned reg = function->abi->arguments[argument];
    struct value value = value_before(function, index, reg);
    if (!is_on_stack(function, value))
        return;
    struct type *parameter = parameter_type(function, callee_at(function, call), call->target, argument);
    struct fact fact = {.type = type_target(parameter),
                        .offset = value.offset,
                        .first = index,
                        .end = index,
                        .is_parameter = true,
                        .is_hint = true};
    // An object of unknown type still shows that the place no longer holds what it did before.
    if (parameter->kind == TYPE_VOID && function->body.has_classes && is_set_for_call(function, index, reg))
        fact.guessed_size = 2LL * function->word_size;
    if (is_aggregate(fact.type) || fact.guessed_size)
        function_add_fact(function, value.node, fact);
}

bool function_find_temporaries(struct function *function)
{
    for (uint32_t i = 0; i < function->steps.count; i++) {
        const struct step *step = &function->steps.items[i];
        if (step->branch_kind != BRANCH_CALL || !function->blocks.items[step->block].order)
            continue;
        for (unsigned argument = 0; argument < function->abi->argument_count; argument++)
            add_passed_object(function, i, argument);
    }
    const uint32_t nodes[] = {function->stack_node, NODE_ALIGNED_STACK};
    for (size_t i = 0; i < LENGTH(nodes); i++)
        for (uint32_t position = function->nodes.items[nodes[i]].last_fact; position;) {
            struct fact *fact = &function->facts.items[position - 1];
            fact->is_temporary = (is_use(fact) || fact->guessed_size) && !lies_on_variable(function, nodes[i], fact);
            if (fact->is_object && fact->type->is_declaration)
                fact->guessed_size = guess_size(function, nodes[i], fact);
            if (position % 256 == 0 && !task_continues(function->store->task, "typing accesses", -1))
                return false;
            position = fact->earlier;
        }
    return !memory_failed();
}

// In steps, from an access to where a fact holds, if one of them is on every path to the other.
static uint64_t distance_to(const struct function *function, const struct fact *fact, uint32_t step)
{
    uint32_t last = fact->end > fact->first ? fact->end - 1 : fact->first;
    bool is_later = step_dominates(function, step, fact->first);
    if (!is_later && !step_dominates(function, fact->first, step))
        return UNRELATED;
    uint64_t distance = magnitude((int64_t)step - (is_later ? fact->first : last));
    bool is_store = function->steps.items[step].access == ACCESS_STORE;
    return is_store == is_later ? distance : (distance + UNLIKELY_DIRECTION) * UNLIKELY_DIRECTION;
}

static bool may_explain(const struct fact *fact, const struct view *space)
{
    int64_t offset = minus(space->offset, fact->offset), slack = bias_allowed(space);
    return offset >= -slack && (!fact->type->size || offset < fact->type->size + slack);
}

static bool covers(const struct fact *fact, const struct view *space)
{
    return (uint64_t)minus(space->offset, fact->offset) < (uint64_t)(fact->type->size + fact->guessed_size);
}

// Whether `inner` is `outer` itself, or one of its members.
static bool is_part_of(const struct fact *inner, const struct fact *outer, const struct view *space)
{
    if (inner->offset == outer->offset && type_equals(inner->type, outer->type))
        return true;
    struct paths paths;
    struct probe probe = {.offset = minus(space->offset, outer->offset), .enclosed = inner->type};
    if (outer->type->size < inner->type->size || !paths_find(outer->type, &probe, &paths))
        return false;
    const struct path_step *step = path_step_into(paths.items, inner->type);
    return step && step->within == minus(space->offset, inner->offset);
}

// Everything that the facts put at one place, as seen from one step.
struct occupants {
    unsigned variables;             // that are in scope
    const struct fact *nearest;     // of the variables and temporaries
    const struct fact *nearest_use; // of the pointers to the place that are passed as parameters
    const struct fact *only;        // the largest, if all the others are parts of it
};

static struct occupants find_occupants(const struct function *function, const struct fact_list *facts,
                                       const struct view *space, uint32_t step)
{
    struct occupants found = {0};
    uint64_t least = UNRELATED, least_of_uses = UNRELATED;
    const struct fact *largest = NULL;
    vector_each (position, facts) {
        const struct fact *fact = fact_at(function, *position);
        if (!covers(fact, space))
            continue;
        bool is_current = is_in_scope(fact, step);
        found.variables += is_current && fact->is_object && fact->type->size;
        // Of two in scope, one whose size is a guess comes second.
        uint64_t distance = is_current ? !fact->type->size : distance_to(function, fact, step);
        if (is_use(fact) && distance < least_of_uses) {
            least_of_uses = distance;
            found.nearest_use = fact;
        }
        if (!fact->is_permanent && !fact->is_temporary)
            continue;
        if (distance < least) {
            least = distance;
            found.nearest = fact;
        }
        if (!largest || fact->type->size > largest->type->size)
            largest = fact;
    }
    if (found.nearest || found.variables || !largest)
        return found;
    vector_each (position, facts) {
        const struct fact *fact = fact_at(function, *position);
        if (covers(fact, space) && (fact->is_permanent || fact->is_temporary) && !is_part_of(fact, largest, space))
            return found;
    }
    found.only = largest;
    return found;
}

// Whether a fact may describe the place at this step.
static bool is_occupant(const struct function *function, const struct fact *fact, const struct occupants *occupants,
                        const struct view *space, uint32_t step)
{
    if (is_in_scope(fact, step)) {
        // Scopes are wider than lifetimes, so two variables in scope can share a place.
        bool is_shared = fact->is_object && occupants->variables > 1 && occupants->nearest_use;
        return !is_shared || is_part_of(occupants->nearest_use, fact, space);
    }
    if (!fact->is_permanent && !fact->is_temporary)
        return false;
    if (occupants->variables)
        return fact->is_permanent;
    if (!occupants->nearest)
        return fact->is_permanent || fact == occupants->only;
    if (fact->is_temporary && distance_to(function, fact, step) == UNRELATED)
        return false;
    return fact == occupants->nearest || is_part_of(occupants->nearest, fact, space);
}

// A store well after a variable's scope, with none of it to come, is to something new that the compiler put there.
static bool is_dead(const struct function *function, const struct fact *nearest, uint32_t step)
{
    enum { MOST_STEPS_MOVED = 32 };
    return nearest && nearest->is_permanent && function->steps.items[step].access == ACCESS_STORE &&
           !is_in_scope(nearest, step) && !step_dominates(function, step, nearest->first) &&
           magnitude((int64_t)step - nearest->end) > MOST_STEPS_MOVED;
}

void views_add_objects(struct function *function, const struct view *space, uint32_t node, uint32_t step,
                       struct views *views)
{
    int64_t slack = bias_allowed(space);
    struct fact_list facts = facts_near(function, node, minus(space->offset, slack), plus(space->offset, slack));
    struct occupants occupants = find_occupants(function, &facts, space, step);
    bool is_reused = !occupants.variables && is_dead(function, occupants.nearest, step);
    vector_each (position, &facts) {
        const struct fact *fact = fact_at(function, *position);
        bool is_current = is_in_scope(fact, step);
        if (!may_explain(fact, space) || (is_reused && !is_current) ||
            !is_occupant(function, fact, &occupants, space, step))
            continue;
        struct view view = view_of_fact(fact, space->offset, is_current ? RANK_ACTIVE : RANK_LATER);
        view.stride = space->stride;
        if (!is_strong(space))
            view.rank = space->rank;
        if (!is_current && fact->is_temporary)
            view.variable = NULL; // that of a parameter elsewhere
        views_add(views, view);
    }
}
