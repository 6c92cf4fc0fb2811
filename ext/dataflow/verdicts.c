#include "dataflow/verdicts.h"

#include "dataflow/analysis_state.h"

// The load that a stored value was made from by clearing and setting bits, or NULL. Adds those bits to `changed`.
static const struct node *modified_load(const struct function *function, struct value value, struct value place,
                                        uint64_t *changed, unsigned depth)
{
    const struct node *node = node_of(function, value), *load = NULL;
    if (value.offset || depth > 8)
        return NULL;
    if (node->kind == KIND_LOAD)
        return same_value(node->a, place) ? node : NULL;
    if (node->kind == KIND_OR || (node->kind == KIND_BITS && !node->scale))
        load = modified_load(function, node->a, place, changed, depth + 1);
    if (!load && node->kind == KIND_OR)
        load = modified_load(function, node->b, place, changed, depth + 1);
    if (load)
        *changed |= node->kind == KIND_OR ? node->mask : ~node->mask;
    return load;
}

// Which bits of each access matter, for telling bit-fields apart.
static void find_used_bits(struct function *function)
{
    struct step *steps = function->steps.items;
    vector_each (node, &function->nodes) {
        const struct node *source = node_of(function, node->a);
        if (node->kind == KIND_BITS && !node->is_narrowed && source->kind == KIND_LOAD && !node->a.offset &&
            steps[source->step].data.node == node->a.node)
            steps[source->step].bits |= node->scale < 0 ? node->mask << -node->scale : node->mask >> node->scale;
    }
    vector_each (use, &function->uses) {
        uint64_t changed = 0;
        const struct node *load =
            use->kind == USE_STORE ? modified_load(function, use->value, use->place, &changed, 0) : NULL;
        if (load)
            steps[use->step].bits = steps[load->step].bits = changed & low_bits(load->size * 8);
    }
}

static bool is_canary_place(struct function *function, struct value place)
{
    static const char guard[] = "__stack_chk_guard";
    const struct abi *abi = function->abi;
    uint64_t address;
    if (place.node == NODE_ENTRY + REGISTER_PER_CPU)
        return function->binary->is_kernel && place.offset == abi->canary_offset;
    if (abi->canary_offset)
        return place.node == NODE_THREAD_DATA &&
               same_value(place, displaced(value_on_entry(function, abi->thread_register), abi->canary_offset));
    if (!value_address(function, place, &address))
        return same_text(node_of(function, place)->symbol, guard);
    const struct symbol *symbol = symbol_table_at(binary_symbols(function->binary), address);
    return symbol && starts_with(symbol->linkage_name, guard);
}

static bool is_canary(struct function *function, struct value value)
{
    const struct node *node = node_of(function, value);
    const struct knowledge *knowledge = knowledge_of(function, value.node);
    return node->kind == KIND_LOAD && ((knowledge && knowledge->is_canary) || is_canary_place(function, node->a));
}

// What a variable says that the loaded or stored value points to.
static struct type *pointee_of(const struct function *function, struct value value)
{
    struct type *pointee = NULL;
    if (value.node >= NODE_ENTRY && !is_on_stack(function, value))
        node_each_fact (fact, function, value.node)
            if (fact->offset == value.offset && !fact->is_object)
                pointee = fact->type;
    return pointee;
}

static struct choice choose_on_stack(struct function *function, const struct step *step, struct choice choice)
{
    if (is_canary(function, step->data))
        return (struct choice){.reason = REASON_CANARY};
    if (!choice.reason && !choice.view.is_spill && is_strong(&choice.view))
        return choice;
    if (is_saved_register(function, step->data))
        return (struct choice){.reason = REASON_REGISTER_SAVE};
    uint32_t cell = slot_at(function, step->place);
    bool has_escaped = cell && function->slots.items[cell - FIRST_SLOT].has_escaped;
    if (!has_escaped && (choice.reason ? cell || choice.reason == REASON_UNNAMED_STACK : choice.view.is_spill))
        return (struct choice){.reason = REASON_SPILL};
    return choice;
}

static struct choice choose(struct function *function, uint32_t index)
{
    const struct step *step = &function->steps.items[index];
    const struct operation *operation = &function->operations.items[step->first_operation];
    const struct operation *last = operation + step->operation_count - 1;
    while (operation < last && operation->kind != OP_LOAD && operation->kind != OP_STORE)
        operation++;
    if (operation->flags & IS_LINKAGE)
        return (struct choice){.reason = REASON_REGISTER_SAVE};
    if (is_in_address_table(function, step->place))
        return (struct choice){.reason = REASON_ADDRESS_TABLE};
    if (is_canary_place(function, step->place))
        return (struct choice){.reason = REASON_CANARY};
    struct probe probe = {.size = operation->size,
                          .is_float = operation->flags & IS_FLOAT,
                          .is_load = step->access != ACCESS_STORE,
                          .is_dereferenced =
                              step->data.node >= NODE_ENTRY && node_of(function, step->data)->is_dereferenced,
                          .bits = step->bits,
                          .pointee = pointee_of(function, step->data)};
    struct choice choice = choose_view(function, step->place, index, probe);
    if (is_on_stack(function, step->place))
        return choose_on_stack(function, step, choice);
    if (choice.reason == REASON_UNTYPED && operation->a == function->abi->stack_pointer)
        choice.reason = REASON_UNNAMED_STACK;
    return choice;
}

bool function_verdicts(struct analysis *analysis, uint64_t address, verdict_list *verdicts)
{
    struct function function CLEANUP(function_free);
    if (!analysis_function_at(analysis, address, &function, analysis->store.task) ||
        !function_attach_facts(&function) || !function_derive_views(&function))
        return false;
    find_used_bits(&function);
    for (uint32_t i = 0; i < function.steps.count; i++) {
        const struct step *step = &function.steps.items[i];
        if (step->access &&
            !vector_push(verdicts, (struct verdict){.address = step->address, .choice = choose(&function, i)}))
            return false;
        if (i % 1024 == 1023 && !task_continues(analysis->store.task, "typing accesses", -1))
            return false;
    }
    return true;
}
