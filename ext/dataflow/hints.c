// Types for the pointers that no variable describes, from what becomes of them: the parameter they are passed as, the
// member they are stored in, the result they are returned as, and the loop variable they start.
#include "dataflow/views.h"

static bool lacks_type(struct function *function, uint32_t node, uint32_t step)
{
    struct views views;
    if (node < NODE_ENTRY || !knowledge_of(function, node))
        return false;
    views_of(function, (struct value){node, 0}, step, &views);
    for (const struct view *view = views.items; view < views.items + views.count; view++)
        if (view->space || (has_members(view) && is_strong(view) && (!view->offset || view->stride)))
            return false;
    return true;
}

static bool add_hint(struct function *function, struct value value, uint32_t step, struct type *type)
{
    enum { MOST_FACTS = 64 };
    unsigned count = 0;
    if (!type->size)
        return false;
    node_each_fact (fact, function, value.node)
        if (++count == MOST_FACTS || (fact->type == type && fact->offset == value.offset &&
                                      (fact->first == step || step_dominates(function, fact->first, step))))
            return false;
    function_add_fact(function, value.node,
                      (struct fact){.type = type, .offset = value.offset, .first = step, .end = step, .is_hint = true});
    return true;
}

static struct type *argument_type(struct function *function, const struct use *use)
{
    const struct step *step = &function->steps.items[use->step];
    const struct operation *call = step_operation(function, step, OP_CALL);
    struct type *callee = callee_at(function, step);
    if (!callee && call && call->a != NO_REGISTER && function->has_only_prototypes)
        callee = callee_type(function, use->step, use->place);
    return parameter_type(function, callee, step->target, use->argument);
}

// For parameters that have no location. A copy of an inline function may list them in another order than its origin.
static bool add_parameter_hints(struct function *function)
{
    bool has_added = false;
    int64_t address = (int64_t)function->steps.items[function->entry_step].address;
    if (!function->type || function->has_only_prototypes || is_clone(function, function->type, address))
        return false;
    for (unsigned i = 0; i < function->abi->argument_count; i++) {
        struct value value = value_on_entry(function, function->abi->arguments[i]);
        if (lacks_type(function, value.node, function->entry_step))
            has_added |= add_hint(function, displaced(value, i ? 0 : function->this_adjustment), function->entry_step,
                                  type_target(parameter_type(function, function->body.declared, address, i)));
    }
    return has_added;
}

static struct type *returned_type(struct function *function)
{
    const struct prototype *prototype = function->type ? type_prototype(function->type) : NULL;
    return prototype ? prototype->result : &function->store->void_type;
}

static struct type *stored_type(struct function *function, const struct use *use)
{
    struct paths paths;
    struct choice choice = choose_view(function, use->place, use->step, (struct probe){.size = function->word_size});
    if (choice.reason || !is_strong(&choice.view) || !paths_find(choice.view.type, &choice.probe, &paths) ||
        paths.count > 1)
        return &function->store->void_type;
    return path_end(paths.items, choice.view.type);
}

static bool add_use_hint(struct function *function, const struct use *use)
{
    if (!lacks_type(function, use->value.node, use->step))
        return false;
    struct type *pointer = use->kind == USE_STORE      ? stored_type(function, use)
                           : use->kind == USE_ARGUMENT ? argument_type(function, use)
                                                       : returned_type(function);
    return add_hint(function, use->value, use->step, type_target(pointer));
}

// Passes what is said about `node` back to a value that it was computed from by adding multiples of `stride`.
static bool pass_back(struct function *function, uint32_t node, struct value source, uint64_t stride)
{
    bool has_added = false;
    if (source.node == node || !function->nodes.items[node].last_fact ||
        !lacks_type(function, source.node, function->nodes.items[node].step))
        return false;
    for (uint32_t position = function->nodes.items[node].last_fact; position;) {
        struct fact fact = function->facts.items[position - 1];
        position = fact.earlier;
        if (fact.type->size && !fact.is_object && !(stride % fact.type->size) && (!stride || is_aggregate(fact.type)))
            has_added |= add_hint(function, displaced(source, fact.offset), fact.first, fact.type);
    }
    return has_added;
}

static bool pass_back_from(struct function *function, uint32_t index)
{
    const struct node *node = &function->nodes.items[index];
    const struct basic_block *block = &function->blocks.items[node->block];
    bool has_added = false;
    if (node->kind == KIND_SELECT) {
        has_added = pass_back(function, index, node->a, 0);
        has_added |= pass_back(function, index, node->b, 0);
    } else if (node->kind == KIND_SUM && node->scale > 1) {
        has_added = pass_back(function, index, node->a, node->scale);
    } else if (node->kind == KIND_MERGE) {
        block_each_edge (from, function, block, PREDECESSORS)
            if (is_live_edge(&function->blocks.items[*from], block))
                has_added |=
                    pass_back(function, index, value_in(function, function->blocks.items[*from].exit, node->cell), 0);
    }
    return has_added;
}

bool function_add_hints(struct function *function)
{
    bool has_added = add_parameter_hints(function);
    vector_each (use, &function->uses)
        has_added |= add_use_hint(function, use);
    for (uint32_t index = function->nodes.count; index--;)
        if (function->nodes.items[index].last_fact)
            has_added |= pass_back_from(function, index);
    return has_added;
}
