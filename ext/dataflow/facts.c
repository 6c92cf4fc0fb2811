// Evaluates each variable's location on the symbolic values, which ties its type to a node.
#include "dataflow/function.h"

#define READS_SLOTS (1ULL << 63)

enum { DEEPEST_STACK = 8 };

struct location_evaluation {
    struct function *function;
    uint32_t step;
    uint64_t cells_read; // a bit for each register, and READS_SLOTS
    struct value stack[DEEPEST_STACK];
    unsigned depth;
};

static const struct value unknown = {NODE_UNKNOWN, 0};

static struct value read_register(struct location_evaluation *evaluation, uint64_t reg)
{
    if (reg >= REGISTER_LINK)
        return unknown;
    evaluation->cells_read |= 1ULL << reg;
    return value_before(evaluation->function, evaluation->step, reg);
}

static struct value read_memory(struct location_evaluation *evaluation, struct value place)
{
    struct function *function = evaluation->function;
    uint32_t cell = slot_at(function, place);
    evaluation->cells_read |= cell ? READS_SLOTS : 0;
    struct value value = cell ? value_before(function, evaluation->step, cell) : unknown;
    return value.node > NODE_UNKNOWN || place.node <= NODE_UNKNOWN ? value : value_cell(function, place);
}

static struct value read_entry_value(const struct function *function, const Dwarf_Op *operation)
{
    // libdw gives the nested expression as its length and its address.
    const uint8_t *nested = (const uint8_t *)(uintptr_t)operation->number2; // NOLINT(performance-no-int-to-ptr)
    bool is_register = operation->number == 1 && *nested >= DW_OP_reg0 && *nested <= DW_OP_reg31;
    return is_register ? value_on_entry(function, *nested - DW_OP_reg0) : unknown;
}

// False unless the operation pushes a value without popping any.
static bool read_operand(struct location_evaluation *evaluation, const Dwarf_Op *operation, struct value *value)
{
    unsigned atom = operation->atom;
    int64_t number = (int64_t)operation->number;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        *value = constant(atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        *value = constant(number);
    else if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        *value = read_register(evaluation, atom - DW_OP_reg0);
    else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        *value = displaced(read_register(evaluation, atom - DW_OP_breg0), number);
    else if (atom == DW_OP_fbreg)
        *value = displaced(evaluation->function->frame_base, number);
    else if (atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value)
        *value = read_entry_value(evaluation->function, operation);
    else if (atom == DW_OP_dup && evaluation->depth)
        *value = evaluation->stack[evaluation->depth - 1];
    else
        return false;
    return true;
}

static struct value combine(struct function *function, unsigned atom, struct value a, struct value b)
{
    bool is_shift = b.node == NODE_CONSTANT && b.offset >= 0 && b.offset < 63;
    switch (atom) {
    case DW_OP_plus: return value_sum(function, a, b, 1);
    case DW_OP_minus: return value_sum(function, a, b, -1);
    case DW_OP_mul: return value_product(function, a, b);
    case DW_OP_shl: return is_shift ? value_sum(function, constant(0), a, 1LL << b.offset) : unknown;
    case DW_OP_shr:
    case DW_OP_shra: return is_shift ? value_shift(function, a, (int)-b.offset, UINT64_MAX) : unknown;
    case DW_OP_and: return same_value(b, constant(UINT32_MAX)) ? a : unknown;
    default: return unknown;
    }
}

static struct value evaluate(struct location_evaluation *evaluation, const struct variable_location *location)
{
    evaluation->function->current_step = evaluation->step;
    evaluation->depth = 0;
    evaluation->cells_read = 0;
    for (const Dwarf_Op *operation = location->operations; operation < location->operations + location->count;
         operation++) {
        struct value value;
        if (!read_operand(evaluation, operation, &value)) {
            if (!evaluation->depth)
                return unknown;
            value = evaluation->stack[--evaluation->depth];
            if (operation->atom == DW_OP_plus_uconst)
                value = displaced(value, (int64_t)operation->number);
            else if (operation->atom == DW_OP_deref)
                value = read_memory(evaluation, value);
            else if (operation->atom != DW_OP_convert && operation->atom != DW_OP_GNU_convert)
                value = evaluation->depth ? combine(evaluation->function, operation->atom,
                                                    evaluation->stack[--evaluation->depth], value)
                                          : unknown;
        }
        if (value.node <= NODE_UNKNOWN || evaluation->depth == DEEPEST_STACK)
            return unknown;
        evaluation->stack[evaluation->depth++] = value;
    }
    if (evaluation->depth != 1)
        return unknown;
    return location->mode == POINTER_IS_IN_MEMORY ? read_memory(evaluation, evaluation->stack[0])
                                                  : evaluation->stack[0];
}

void function_add_fact(struct function *function, uint32_t node, struct fact fact)
{
    fact.earlier = function->nodes.items[node].last_fact;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a vector that has room has items
    if (vector_push(&function->facts, fact))
        function->nodes.items[node].last_fact = function->facts.count;
}

static void add_location_fact(struct function *function, const struct variable_location *location, struct value value,
                              uint32_t first, uint32_t end)
{
    if (value.node <= NODE_CONSTANT)
        return;
    uint32_t last = node_of(function, value)->last_fact;
    struct fact *previous = last ? &function->facts.items[last - 1] : NULL;
    bool is_object = location->mode == OBJECT_IS_IN_MEMORY;
    if (previous && previous->end == first && previous->first < first && previous->type == location->type &&
        previous->offset == value.offset && previous->variable == location->variable &&
        previous->is_object == is_object) {
        previous->end = end;
        return;
    }
    bool is_permanent = location->is_permanent && location->operations->atom == DW_OP_fbreg;
    function_add_fact(function, value.node,
                      (struct fact){location->type, location->variable, value.offset, first, end,
                                    .is_object = is_object, .is_permanent = is_permanent});
}

// The first step after `step`, up to `end`, before which one of the cells may hold something else.
static uint32_t next_change(const struct function *function, uint32_t step, uint32_t end, uint64_t cells)
{
    if (!cells)
        return end;
    const struct step *steps = function->steps.items;
    uint32_t block_end = function->blocks.items[steps[step].block].end;
    for (step++; step < end && step < block_end; step++)
        for (uint32_t i = steps[step - 1].first_change; i < steps[step].first_change; i++) {
            uint32_t cell = function->changes.items[i].cell;
            if (cells & (cell < FIRST_SLOT ? 1ULL << cell : READS_SLOTS))
                return step;
        }
    return step;
}

// On powerpc, compilers count the nop after a call, or the reload of r2 that replaces it, as part of the call. A range
// that ends there was not meant to cover the call's result.
static bool completes_call(const struct function *function, const struct step *step)
{
    const struct operation *load = step_operation(function, step, OP_LOAD);
    return step[-1].branch_kind == BRANCH_CALL && !step->branch_kind &&
           (!step->operation_count || (load && (load->flags & IS_LINKAGE)));
}

static void attach_location(struct function *function, const struct variable_location *location)
{
    struct location_evaluation evaluation = {.function = function, .step = step_from(function, location->low)};
    uint32_t end = step_from(function, location->high);
    if (end > evaluation.step + 1 && completes_call(function, &function->steps.items[end - 1]))
        end--;
    if (evaluation.step == function->steps.count || end < evaluation.step)
        return;
    // An empty range holds between two instructions. Before a branch's target, that is on one path only.
    const struct step *first = &function->steps.items[evaluation.step];
    if (end == evaluation.step &&
        (first->address != location->low || (first->is_leader && end != function->entry_step)))
        return;
    do {
        const struct basic_block *block = &function->blocks.items[function->steps.items[evaluation.step].block];
        uint32_t next = block->end < end ? block->end : end;
        if (block->order) {
            struct value value = evaluate(&evaluation, location);
            next = end == evaluation.step ? end : next_change(function, evaluation.step, end, evaluation.cells_read);
            add_location_fact(function, location, value, evaluation.step, next);
        }
        evaluation.step = next;
    } while (evaluation.step < end);
}

bool function_attach_facts(struct function *function)
{
    vector_each (location, &function->locations) {
        attach_location(function, location);
        if ((location - function->locations.items) % 1024 == 1023 &&
            !task_continues(function->store->catalog.task, "typing accesses", -1))
            return false;
    }
    return !memory_failed();
}
