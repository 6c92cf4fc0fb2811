#include "binary/unwind.h"

#include <dwarf.h>

enum { DEEPEST_EXPRESSION = 16 };

struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

struct register_rule {
    unsigned number;
    struct expression location;
};

// Only the registers that change have a rule.
struct frame_rules {
    struct expression frame_address;
    unsigned return_register;
    bool is_signal_frame, is_outermost;
    size_t count;
    struct register_rule registers[];
};

struct unwinder {
    pointer_map rules; // by address; NULL where there are none
    struct arena arena;
};

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    map_free(&unwinder->rules);
    arena_free(&unwinder->arena);
    free(unwinder);
}

static struct expression keep_expression(struct arena *arena, const Dwarf_Op *operations, size_t count)
{
    const Dwarf_Op *copy = arena_copy(arena, operations, count * sizeof *operations);
    return (struct expression){copy, copy ? count : 0};
}

static const struct frame_rules *compile_rules(struct binary *binary, uint64_t address)
{
    struct arena *arena = &binary->unwinder->arena;
    Dwarf_Frame *frame AUTO_FREE = binary_frame_at(binary, address);
    Dwarf_Op *operations, room[3];
    size_t count;
    struct frame_rules head = {0};
    if (!frame || dwarf_frame_cfa(frame, &operations, &count) || !count)
        return NULL;
    head.frame_address = keep_expression(arena, operations, count);
    head.return_register = dwarf_frame_info(frame, NULL, NULL, &head.is_signal_frame);
    struct register_rule registers[MOST_UNWOUND_REGISTERS];
    for (unsigned number = 0; number < binary->arch->dwarf_register_count; number++) {
        if (binary->arch->perf_registers[number] < 0 ||
            dwarf_frame_register(frame, (int)number, room, &operations, &count))
            continue;
        if (count)
            registers[head.count++] = (struct register_rule){number, keep_expression(arena, operations, count)};
        else if (operations && number == head.return_register)
            head.is_outermost = true;
    }
    struct frame_rules *rules = arena_allocate(arena, sizeof head + head.count * sizeof *registers);
    if (!rules || head.return_register >= binary->arch->dwarf_register_count)
        return NULL;
    *rules = head;
    memcpy(rules->registers, registers, head.count * sizeof *registers);
    return rules;
}

static const struct frame_rules *rules_at(struct binary *binary, uint64_t address)
{
    if (!binary->unwinder && !(binary->unwinder = memory_zeroed(1, sizeof *binary->unwinder)))
        return NULL;
    const struct pointer_entry *known = map_get(&binary->unwinder->rules, &address);
    if (known)
        return known->value;
    const struct frame_rules *rules = compile_rules(binary, address);
    pointer_map_set(&binary->unwinder->rules, address, rules);
    return rules;
}

struct frame_expression {
    const struct binary *binary;
    const struct machine_state *state;
    uint64_t frame_address;
};

static bool read_stack(const struct frame_expression *evaluation, uint64_t *address_then_value)
{
    const struct machine_state *state = evaluation->state;
    uint64_t offset = *address_then_value - state->stack_address;
    size_t size = evaluation->binary->arch->address_size;
    if (offset >= state->stack.size || size > state->stack.size - offset)
        return false;
    const uint8_t *word = state->stack.data + offset;
    *address_then_value =
        size == 8 ? load_u64(word, evaluation->binary->big_endian) : load_u32(word, evaluation->binary->big_endian);
    return true;
}

static bool read_register(const struct machine_state *state, uint64_t number, uint64_t offset, uint64_t *value)
{
    if (number >= MOST_UNWOUND_REGISTERS || !state->is_known[number])
        return false;
    *value = state->registers[number] + offset;
    return true;
}

static bool read_operand(const struct frame_expression *evaluation, const Dwarf_Op *operation, uint64_t *value)
{
    switch (operation->atom) {
    case DW_OP_call_frame_cfa: *value = evaluation->frame_address; return true;
    case DW_OP_lit0 ... DW_OP_lit31: *value = operation->atom - DW_OP_lit0; return true;
    case DW_OP_const1u ... DW_OP_consts: *value = operation->number; return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(evaluation->state, operation->atom - DW_OP_breg0, operation->number, value);
    case DW_OP_bregx: return read_register(evaluation->state, operation->number, operation->number2, value);
    default: return false;
    }
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus: *left += right; return true;
    case DW_OP_minus: *left -= right; return true;
    case DW_OP_mul: *left *= right; return true;
    case DW_OP_and: *left &= right; return true;
    case DW_OP_shl: *left <<= right & 63; return true;
    case DW_OP_ge: *left = (int64_t)*left >= (int64_t)right; return true;
    default: return false;
    }
}

// With `is_location`, the result is the value stored where the expression says.
static bool evaluate(const struct frame_expression *evaluation, struct expression expression, bool is_location,
                     uint64_t *result)
{
    uint64_t stack[DEEPEST_EXPRESSION];
    size_t depth = 0;
    for (const Dwarf_Op *operation = expression.operations; expression.count--; operation++) {
        uint8_t atom = operation->atom;
        if (atom == DW_OP_regx)
            return read_register(evaluation->state, operation->number, 0, result);
        if (atom == DW_OP_stack_value)
            is_location = false;
        else if (atom == DW_OP_plus_uconst && depth)
            stack[depth - 1] += operation->number;
        else if (atom == DW_OP_drop && depth)
            depth--;
        else if (atom == DW_OP_deref && depth && read_stack(evaluation, &stack[depth - 1]))
            continue;
        else if (depth < DEEPEST_EXPRESSION && read_operand(evaluation, operation, &stack[depth]))
            depth++;
        else if (depth < 2 || !combine(atom, &stack[depth - 2], stack[depth - 1]) || !depth--)
            return false;
    }
    if (!depth)
        return false;
    *result = stack[depth - 1];
    return !is_location || read_stack(evaluation, result);
}

static const struct register_rule *return_rule(const struct frame_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->registers[i].number == rules->return_register)
            return &rules->registers[i];
    return NULL;
}

bool binary_unwind(struct binary *binary, uint64_t address, struct machine_state *state)
{
    const struct arch *arch = binary->arch;
    const struct frame_rules *rules = arch->dwarf_stack_pointer < 0 ? NULL : rules_at(binary, address);
    struct frame_expression evaluation = {binary, state, 0};
    // A function that made a call no longer has its own return address in the link register.
    if (!rules || rules->is_outermost || (!state->was_interrupted && !return_rule(rules)) ||
        !evaluate(&evaluation, rules->frame_address, false, &evaluation.frame_address))
        return false;
    uint64_t values[MOST_UNWOUND_REGISTERS];
    bool is_known[MOST_UNWOUND_REGISTERS];
    for (size_t i = 0; i < rules->count; i++) {
        values[i] = 0;
        is_known[i] = evaluate(&evaluation, rules->registers[i].location, true, &values[i]);
    }
    uint64_t stack_pointer = state->registers[arch->dwarf_stack_pointer], ip = state->ip;
    state->registers[arch->dwarf_stack_pointer] = evaluation.frame_address;
    for (size_t i = 0; i < rules->count; i++) {
        unsigned number = rules->registers[i].number;
        // An epilogue's rules still point at slots that it has popped, which the sample's copy of the stack lacks.
        if (!is_known[i] && state->was_interrupted && number != rules->return_register)
            continue;
        state->registers[number] = values[i];
        state->is_known[number] = is_known[i];
    }
    state->ip =
        state->registers[rules->return_register] & (arch->return_address_mask ? arch->return_address_mask : UINT64_MAX);
    state->was_interrupted = rules->is_signal_frame;
    return state->is_known[rules->return_register] && state->ip &&
           (state->ip != ip || state->registers[arch->dwarf_stack_pointer] != stack_pointer);
}

struct frame_shape binary_frame_shape(struct binary *binary, uint64_t address)
{
    const struct frame_rules *rules = rules_at(binary, address);
    if (!rules || !rules->frame_address.count)
        return (struct frame_shape){RETURN_ADDRESS_UNKNOWN, false};
    const Dwarf_Op *base = rules->frame_address.operations;
    const struct register_rule *rule = return_rule(rules);
    bool is_in_register = !rule || (rule->location.count && rule->location.operations->atom == DW_OP_regx);
    return (struct frame_shape){
        is_in_register && !rules->is_outermost ? RETURN_ADDRESS_IN_LINK_REGISTER : RETURN_ADDRESS_ELSEWHERE,
        base->atom != DW_OP_bregx || base->number != (uint64_t)binary->arch->dwarf_stack_pointer || base->number2};
}
