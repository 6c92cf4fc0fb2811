// Code may work out the struct around a parameter before it knows that there is one: Linux takes every mutex for the
// start of a ww_mutex, and uses that only if the caller said so. So the struct around a parameter counts only on the
// paths where some other part of it is accessed.
#include "dataflow/views.h"

// Of the search for a path that avoids those accesses.
enum { MOST_BLOCKS = 128 };

static const struct fact *parameter_fact(const struct function *function, uint32_t node)
{
    if (node < NODE_ENTRY || node >= NODE_ENTRY + REGISTER_LINK || node == function->stack_node)
        return NULL;
    node_each_fact (fact, function, node)
        if (fact->is_own_parameter && !fact->offset && is_aggregate(fact->type) && fact->type->size)
            return fact;
    return NULL;
}

static bool is_outside(const struct step *step, uint32_t node, const struct type *inner)
{
    return step->access && step->place.node == node && (uint64_t)step->place.offset >= (uint64_t)inner->size;
}

static bool has_access_outside(const struct function *function, const struct basic_block *block, uint32_t node,
                               const struct type *inner)
{
    for (uint32_t i = block->first; i < block->end; i++)
        if (is_outside(&function->steps.items[i], node, inner))
            return true;
    return false;
}

static bool is_listed(const uint32_t *blocks, unsigned count, uint32_t block)
{
    for (unsigned i = 0; i < count; i++)
        if (blocks[i] == block)
            return true;
    return false;
}

// Whether every path from a step, to the function's entry or to its exits, passes such an access.
static bool is_on_every_path(const struct function *function, uint32_t step, enum direction direction, uint32_t node,
                             const struct type *inner)
{
    uint32_t reached[MOST_BLOCKS] = {function->steps.items[step].block};
    unsigned count = 1;
    for (unsigned i = 0; i < count; i++) {
        const struct basic_block *block = &function->blocks.items[reached[i]];
        if (has_access_outside(function, block, node, inner))
            continue;
        if (block[0].first_edge[direction] == block[1].first_edge[direction])
            return false;
        block_each_edge (other, function, block, direction) {
            if (is_listed(reached, count, *other) || !function->blocks.items[*other].order)
                continue;
            if (count == MOST_BLOCKS)
                return false;
            reached[count++] = *other;
        }
    }
    return true;
}

static bool is_around(const struct view *view, const struct type *inner)
{
    return view->type && is_aggregate(view->type) && view->type->size > inner->size;
}

void views_drop_unproven_containers(const struct function *function, struct value place, uint32_t step,
                                    struct views *views)
{
    const struct fact *parameter = parameter_fact(function, place.node);
    if (!parameter || (uint64_t)place.offset >= (uint64_t)parameter->type->size)
        return;
    bool has_container = false;
    for (unsigned i = 0; i < views->count; i++)
        has_container |= is_around(&views->items[i], parameter->type);
    if (!has_container || is_on_every_path(function, step, PREDECESSORS, place.node, parameter->type) ||
        is_on_every_path(function, step, SUCCESSORS, place.node, parameter->type))
        return;
    for (unsigned i = views->count; i--;) {
        struct view *view = &views->items[i];
        struct paths paths;
        struct probe probe = {.offset = view->offset, .enclosed = parameter->type};
        if (is_around(view, parameter->type) && paths_find(view->type, &probe, &paths) &&
            path_step_into(paths.items, parameter->type))
            *view = views->items[--views->count];
    }
}
