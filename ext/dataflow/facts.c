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
    return value.node > NODE_UNKNOWN || place.node <= NODE_UNKNOWN ? value : value_contents(function, place);
}

static struct value pop(struct location_evaluation *evaluation)
{
    return evaluation->depth ? evaluation->stack[--evaluation->depth] : unknown;
}

static struct value combine(struct location_evaluation *evaluation, enum location_code code)
{
    if (evaluation->depth < 2)
        return unknown;
    struct function *function = evaluation->function;
    struct value b = pop(evaluation);
    struct value a = pop(evaluation);
    bool is_shift = b.node == NODE_CONSTANT && b.offset >= 0 && b.offset < 63;
    switch (code) {
    case LOCATION_ADD: return value_sum(function, a, b, 1);
    case LOCATION_SUBTRACT: return value_sum(function, a, b, -1);
    case LOCATION_MULTIPLY: return value_product(function, a, b);
    case LOCATION_SHIFT_LEFT: return is_shift ? value_sum(function, constant(0), a, 1LL << b.offset) : unknown;
    case LOCATION_SHIFT_RIGHT: return is_shift ? value_shift(function, a, (int)-b.offset, UINT64_MAX) : unknown;
    case LOCATION_AND: return same_value(b, constant(UINT32_MAX)) ? a : unknown;
    default: return unknown;
    }
}

// Pops the term's operands, and returns what it pushes.
static struct value run_term(struct location_evaluation *evaluation, const struct location_term *term)
{
    switch (term->code) {
    case LOCATION_CONSTANT: return constant(term->number);
    case LOCATION_REGISTER: return displaced(read_register(evaluation, term->reg), term->number);
    case LOCATION_FRAME: return displaced(evaluation->function->frame_base, term->number);
    case LOCATION_ENTRY_VALUE: return value_on_entry(evaluation->function, term->reg);
    case LOCATION_DUPLICATE: return evaluation->depth ? evaluation->stack[evaluation->depth - 1] : unknown;
    case LOCATION_DISPLACE: return displaced(pop(evaluation), term->number);
    case LOCATION_LOAD: return read_memory(evaluation, pop(evaluation));
    default: return combine(evaluation, term->code);
    }
}

static const struct location_term *terms_of(const struct function *function, const struct variable_location *location)
{
    return &function->body.terms.items[location->piece->first_term];
}

static struct value evaluate(struct location_evaluation *evaluation, const struct variable_location *location)
{
    const struct location_term *terms = terms_of(evaluation->function, location);
    evaluation->function->current_step = evaluation->step;
    evaluation->depth = 0;
    evaluation->cells_read = 0;
    for (uint32_t i = 0; i < location->piece->term_count; i++) {
        struct value value = run_term(evaluation, &terms[i]);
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
        previous->offset == value.offset && previous->variable == location->piece->name &&
        previous->is_object == is_object) {
        previous->end = end;
        return;
    }
    bool is_permanent =
        is_object && location->piece->is_permanent && terms_of(function, location)->code == LOCATION_FRAME;
    function_add_fact(function, value.node,
                      (struct fact){.type = location->type,
                                    .variable = location->piece->name,
                                    .offset = value.offset,
                                    .first = first,
                                    .end = end,
                                    .is_object = is_object,
                                    .is_permanent = is_permanent,
                                    .is_marked = location->is_marked,
                                    .is_parameter = location->piece->is_parameter,
                                    .is_own_parameter = location->piece->is_parameter && !location->piece->is_inlined});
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
    struct location_evaluation evaluation = {.function = function, .step = step_from(function, location->piece->low)};
    uint32_t end = step_from(function, location->piece->high);
    if (end > evaluation.step + 1 && completes_call(function, &function->steps.items[end - 1]))
        end--;
    // Go's ranges run on over the padding that follows the instruction which overwrote the register.
    while (function->body.is_go && end > evaluation.step + 1 && does_nothing(&function->steps.items[end - 1]))
        end--;
    if (evaluation.step == function->steps.count || end < evaluation.step)
        return;
    // An empty range holds between two instructions. Before a branch's target, that is on one path only.
    const struct step *first = &function->steps.items[evaluation.step];
    if (end == evaluation.step &&
        (first->address != location->piece->low || (first->is_leader && end != function->entry_step)))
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
            !task_continues(function->store->task, "typing accesses", -1))
            return false;
    }
    return function->has_only_prototypes ? function_attach_parameters(function) : !memory_failed();
}
