#include "binary/unwind.h"

#include "frame_chain.h"

#include <dwarf.h>

enum { DEEPEST_EXPRESSION = 16 };

ALWAYS_INLINE bool read_stack(const struct machine_state *state, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - state->stack_address;
    size_t size = state->arch->address_size;
    if (offset >= state->stack.size || size > state->stack.size - offset)
        return false;
    const uint8_t *word = state->stack.data + offset;
    *value = size == 8 ? load_u64(word, state->big_endian) : load_u32(word, state->big_endian);
    return true;
}

// Why an address that should be on the stack cannot be read.
static enum unwinding failure_at(const struct machine_state *state, uint64_t address)
{
    enum { LARGEST_FRAME = 1 << 20 };
    uint64_t last_word = state->stack_address + state->stack.size - state->arch->address_size;
    return address - last_word < LARGEST_FRAME ? UNWINDING_CUT : UNWINDING_LOST;
}

static bool read_register(const struct machine_state *state, uint64_t number, uint64_t offset, uint64_t *value)
{
    if (number >= MOST_UNWOUND_REGISTERS || !state->is_known[number])
        return false;
    *value = state->registers[number] + offset;
    return true;
}

static uint64_t without_signature(const struct machine_state *state, uint64_t return_address)
{
    uint64_t mask = state->arch->return_address_mask;
    return mask ? return_address & mask : return_address;
}

static bool read_operand(const struct machine_state *state, uint64_t frame_address, const Dwarf_Op *operation,
                         uint64_t *value)
{
    switch (operation->atom) {
    case DW_OP_call_frame_cfa: *value = frame_address; return true;
    case DW_OP_lit0 ... DW_OP_lit31: *value = operation->atom - DW_OP_lit0; return true;
    case DW_OP_const1u ... DW_OP_consts: *value = operation->number; return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(state, operation->atom - DW_OP_breg0, operation->number, value);
    case DW_OP_bregx: return read_register(state, operation->number, operation->number2, value);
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

struct value_stack {
    uint64_t values[DEEPEST_EXPRESSION];
    size_t depth;
};

static bool operate(const struct machine_state *state, uint64_t frame_address, const Dwarf_Op *operation,
                    struct value_stack *stack)
{
    uint64_t operand;
    if (read_operand(state, frame_address, operation, &operand)) {
        if (stack->depth == DEEPEST_EXPRESSION)
            return false;
        stack->values[stack->depth++] = operand;
        return true;
    }
    if (!stack->depth)
        return false;
    uint64_t *top = &stack->values[stack->depth - 1];
    switch (operation->atom) {
    case DW_OP_plus_uconst: *top += operation->number; return true;
    case DW_OP_deref: return read_stack(state, *top, top);
    case DW_OP_drop: stack->depth--; return true;
    default: stack->depth--; return stack->depth && combine(operation->atom, top - 1, *top);
    }
}

// With `is_location`, the result is the value stored where the expression says.
static bool evaluate(const struct machine_state *state, uint64_t frame_address, const struct expression *expression,
                     bool is_location, uint64_t *result)
{
    struct value_stack stack = {0};
    for (size_t i = 0; i < expression->count; i++) {
        const Dwarf_Op *operation = &expression->operations[i];
        if (operation->atom == DW_OP_regx)
            return read_register(state, operation->number, 0, result);
        if (operation->atom == DW_OP_stack_value)
            is_location = false;
        else if (!operate(state, frame_address, operation, &stack))
            return false;
    }
    if (!stack.depth)
        return false;
    *result = stack.values[stack.depth - 1];
    return !is_location || read_stack(state, *result, result);
}

ALWAYS_INLINE bool find_frame(const struct machine_state *state, const struct frame_rules *rules, uint64_t *address)
{
    const struct register_rule *base = &rules->frame_address;
    if (base->expression)
        return evaluate(state, 0, base->expression, false, address);
    return read_register(state, base->number, base->offset, address);
}

// A callee without rules may have changed any register but the chain's. This frame's own record shows where it is.
static bool find_frame_by_record(const struct machine_state *state, const struct frame_rules *rules, uint64_t *address)
{
    const struct frame_chain *chain = frame_chain_of(state->arch);
    uint64_t record = state->registers[chain->record_register];
    if (chain->is_back_chain && !state->was_interrupted && read_stack(state, record, address))
        return true;
    const struct register_rule *saved = frame_rule_for(rules, chain->record_register);
    if (chain->is_back_chain || !saved || saved->expression)
        return find_frame(state, rules, address);
    *address = record - saved->offset;
    return state->is_known[chain->record_register];
}

enum unwinding unwind_by_rules(struct machine_state *state, const struct frame_rules *rules)
{
    if (rules->is_outermost)
        return UNWINDING_ENDS;
    uint64_t frame_address;
    bool has_frame = state->is_after_frame_without_rules ? find_frame_by_record(state, rules, &frame_address)
                                                         : find_frame(state, rules, &frame_address);
    if (!has_frame)
        return UNWINDING_LOST;

    // Every rule reads the registers as they were before any of them.
    uint64_t values[MOST_UNWOUND_REGISTERS];
    bool is_known[MOST_UNWOUND_REGISTERS];
    bool has_return_rule = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct register_rule *rule = &rules->registers[i];
        values[i] = 0;
        if (rule->expression)
            is_known[i] = evaluate(state, frame_address, rule->expression, true, &values[i]);
        else
            is_known[i] = read_stack(state, frame_address + rule->offset, &values[i]);
        if (rule->number != rules->return_register)
            continue;
        if (!is_known[i])
            return failure_at(state, frame_address);
        has_return_rule = true;
    }
    // A function that made a call no longer has its own return address in the link register.
    if (!has_return_rule && !(state->was_interrupted && state->is_known[rules->return_register]))
        return UNWINDING_LOST;

    uint64_t *stack_pointer = &state->registers[state->arch->dwarf_stack_pointer];
    uint64_t old_stack_pointer = *stack_pointer, old_ip = state->ip;
    *stack_pointer = frame_address;
    for (size_t i = 0; i < rules->count; i++) {
        // An epilogue's rules still point at slots that it has popped, which the sample's copy of the stack lacks.
        if (!is_known[i] && state->was_interrupted)
            continue;
        state->registers[rules->registers[i].number] = values[i];
        state->is_known[rules->registers[i].number] = is_known[i];
    }
    state->ip = without_signature(state, state->registers[rules->return_register]);
    state->was_interrupted = rules->is_signal_frame;
    // A back chain is always whole, so it is followed from then on: any frame may use a register that was lost.
    if (state->is_after_frame_without_rules && !frame_chain_of(state->arch)->is_back_chain)
        state->is_after_frame_without_rules = false;
    if (!state->ip)
        return UNWINDING_ENDS;
    return state->ip == old_ip && *stack_pointer == old_stack_pointer ? UNWINDING_LOST : UNWOUND;
}

struct frame_record {
    uint64_t address, next, return_address;
};

static enum unwinding read_record(const struct machine_state *state, const struct frame_chain *chain,
                                  struct frame_record *record)
{
    if (!chain || !read_register(state, chain->record_register, 0, &record->address))
        return UNWINDING_LOST;
    size_t word = state->arch->address_size;
    if (record->address < state->registers[state->arch->dwarf_stack_pointer] || record->address % word)
        return UNWINDING_LOST;
    if (!read_stack(state, record->address, &record->next))
        return failure_at(state, record->address);
    if (chain->is_back_chain && !record->next)
        return UNWINDING_ENDS;
    if (chain->is_back_chain && record->next <= record->address)
        return UNWINDING_LOST;
    uint64_t slot = (chain->is_back_chain ? record->next : record->address) + chain->return_word * word;
    if (!read_stack(state, slot, &record->return_address))
        return failure_at(state, slot);
    record->return_address = without_signature(state, record->return_address);
    return record->return_address ? UNWOUND : UNWINDING_ENDS;
}

enum unwinding chained_return_address(const struct machine_state *state, uint64_t *address)
{
    struct frame_record record = {0};
    enum unwinding result = read_record(state, frame_chain_of(state->arch), &record);
    *address = record.return_address;
    return result;
}

enum unwinding unwind_by_chain(struct machine_state *state)
{
    const struct frame_chain *chain = frame_chain_of(state->arch);
    struct frame_record record;
    enum unwinding result = read_record(state, chain, &record);
    if (result != UNWOUND)
        return result;
    state->registers[state->arch->dwarf_stack_pointer] = record.address + 2ULL * state->arch->address_size;
    state->registers[chain->record_register] = record.next;
    state->ip = record.return_address;
    state->was_interrupted = false;
    state->is_after_frame_without_rules = !chain->record_ends_frame;
    return UNWOUND;
}

bool early_return_address(const struct machine_state *state, struct early_return *early)
{
    const struct arch *arch = state->arch;
    const struct frame_chain *chain = frame_chain_of(arch);
    *early = (struct early_return){0};
    if (!chain || !state->was_interrupted)
        return false;
    if (arch->dwarf_link_register >= 0) {
        early->address = without_signature(state, state->registers[arch->dwarf_link_register]);
        return state->is_known[arch->dwarf_link_register];
    }
    uint64_t top = state->registers[arch->dwarf_stack_pointer];
    early->stack_words = 1;
    if (!read_stack(state, top, &early->address))
        return false;
    if (early->address != state->registers[chain->record_register])
        return true;
    early->stack_words = 2;
    early->has_pushed_frame_pointer = true;
    return read_stack(state, top + arch->address_size, &early->address);
}

void unwind_early(struct machine_state *state, const struct early_return *early)
{
    uint64_t *stack_pointer = &state->registers[state->arch->dwarf_stack_pointer];
    if (early->has_extended_back_chain)
        read_stack(state, *stack_pointer, stack_pointer);
    *stack_pointer += (uint64_t)early->stack_words * state->arch->address_size;
    state->ip = early->address;
    state->was_interrupted = false;
    state->is_after_frame_without_rules = !early->stack_words;
}
