#include "dataflow/verdicts.h"

#include "types/classes.h"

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

static bool moves_stack_pointer(const struct function *function, const struct step *step)
{
    const struct operation *sum = step_operation(function, step, OP_SUM);
    return sum && sum->reg == function->abi->stack_pointer;
}

static bool reads_register(const struct operation *operation, unsigned reg)
{
    return operation->a == reg || operation->b == reg || (operation->kind == OP_STORE && operation->reg == reg);
}

// Go makes a nil pointer fault by reading the byte that it points to, and then drops the value.
static bool is_nil_check(const struct function *function, const struct step *step, const struct operation *load)
{
    if (!function->body.is_go || step->access != ACCESS_LOAD || load->size != 1 || load->constant ||
        load->b != NO_REGISTER)
        return false;
    if (load->reg >= REGISTER_LINK) { // the value does not leave the instruction
        const struct operation *test = step_operation(function, step, OP_AND);
        return test && test->reg == NO_REGISTER;
    }
    const struct step *last = &function->steps.items[function->blocks.items[step->block].end - 1];
    const struct operation *end = function->operations.items + last->first_operation + last->operation_count;
    for (const struct operation *later = load + 1; later < end; later++) {
        if (reads_register(later, load->reg))
            return false;
        if (later->reg == load->reg)
            break;
    }
    return !memchr(function->abi->arguments, load->reg, function->abi->argument_count);
}

// A string instruction steps its own address register. If it repeats, it also counts down one that holds no address.
static uint64_t repeated_length(const struct function *function, uint32_t index, const struct operation *access)
{
    const struct step *step = &function->steps.items[index];
    const struct operation *clobber = step_operation(function, step, OP_CLOBBER);
    uint64_t changed = clobber ? clobber->constant & low_bits(REGISTER_LINK) : 0;
    bool is_string = step->access == ACCESS_STORE || (step->access == ACCESS_LOAD_STORE && access->reg == NO_REGISTER);
    if (!is_string || !(changed >> access->a & 1) || __builtin_popcountll(changed) < 2)
        return 0;
    for (; changed; changed &= changed - 1) {
        struct value count = value_before(function, index, __builtin_ctzll(changed));
        if (count.node == NODE_CONSTANT && count.offset > 0 && count.offset < LOWEST_FIXED_ADDRESS)
            return count.offset * access->size;
    }
    return ANY_LENGTH;
}

static struct choice choose_on_stack(struct function *function, uint32_t index, struct probe probe)
{
    const struct step *step = &function->steps.items[index];
    if (is_canary(function, step->data))
        return (struct choice){.reason = REASON_CANARY};
    // A variable that is placed by the stack pointer seems to move along with it, over the saved registers.
    bool is_saved = is_saved_register(function, step->data);
    if (is_saved && moves_stack_pointer(function, step))
        return (struct choice){.reason = REASON_REGISTER_SAVE};
    struct choice choice = choose_view(function, step->place, index, probe);
    if (!choice.reason && !choice.view.is_spill && is_strong(&choice.view))
        return choice;
    if (is_saved)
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
    bool reads_kernel_canary = step->access == ACCESS_LOAD &&
                               step->place.node == (uint32_t)NODE_ENTRY + function->abi->kernel_register &&
                               is_canary(function, step->data);
    if (reads_kernel_canary || is_canary_place(function, step->place))
        return (struct choice){.reason = REASON_CANARY};
    if (is_nil_check(function, step, operation))
        return (struct choice){.reason = REASON_NIL_CHECK};
    struct probe probe = {.size = operation->size,
                          .length = repeated_length(function, index, operation),
                          .is_float = operation->flags & IS_FLOAT,
                          .is_load = step->access != ACCESS_STORE,
                          .is_dereferenced =
                              step->data.node >= NODE_ENTRY && node_of(function, step->data)->is_dereferenced,
                          .bits = step->bits,
                          .pointee = pointee_of(function, step->data)};
    if (is_on_stack(function, step->place))
        return choose_on_stack(function, index, probe);
    struct choice choice = choose_view(function, step->place, index, probe);
    if (choice.reason == REASON_UNTYPED && operation->a == function->abi->stack_pointer)
        choice.reason = REASON_UNNAMED_STACK;
    return choice;
}

static bool meets_undefined_class(const struct function *function)
{
    if (!function->body.has_classes)
        return false;
    vector_each (fact, &function->facts)
        if (type_lacks_definition(fact->type))
            return true;
    vector_each (knowledge, &function->knowledge)
        for (unsigned i = 0; i < knowledge->views.count; i++)
            if (knowledge->views.items[i].type && type_lacks_definition(knowledge->views.items[i].type))
                return true;
    return false;
}

// Whether a class's definition could change the choice.
static bool is_open_to_doubt(const struct choice *choice)
{
    switch (choice->reason) {
    case REASON_NONE: return !is_strong(&choice->view);
    case REASON_SPILL:
    case REASON_UNNAMED_STACK:
    case REASON_UNNAMED_STATIC:
    case REASON_UNTYPED:
    case REASON_CONFLICT:
    case REASON_NO_MEMBER: return true;
    default: return false;
    }
}

const struct variable_piece *local_object_of(const struct function *function, const struct view *view)
{
    vector_each (location, &function->locations)
        if (location->piece->name == view->variable && location->type == view->type &&
            location->mode == OBJECT_IS_IN_MEMORY)
            return location->piece;
    return NULL;
}

static bool is_scalar_global(const struct function *function, const struct step *step, const struct choice *choice)
{
    const struct view *view = &choice->view;
    return !choice->reason && view->is_object && view->variable && !has_members(view) &&
           !is_on_stack(function, step->place) && !local_object_of(function, view);
}

bool function_verdicts(struct function *function, verdict_list *verdicts)
{
    if (!function_attach_facts(function) || !function_find_temporaries(function) || !function_derive_views(function))
        return false;
    find_used_bits(function);
    if (!vector_reserve(verdicts, function->steps.count / 2))
        return false;
    bool lacks_classes = meets_undefined_class(function);
    for (uint32_t i = 0; i < function->steps.count; i++) {
        const struct step *step = &function->steps.items[i];
        if (step->access) {
            struct choice choice = choose(function, i);
            choice.probe.is_global = is_scalar_global(function, step, &choice);
            choice.may_borrow = lacks_classes && is_open_to_doubt(&choice);
            if (!vector_push(verdicts, (struct verdict){step->address, choice}))
                return false;
        }
        if (i % 1024 == 1023 && !task_continues(function->store->task, "typing accesses", -1))
            return false;
    }
    return true;
}
