// arm64: branches and integer arithmetic. Its code is little-endian whatever the data is.
#include "arm64/memory.h"
#include "timing.h"

#include <elf.h>

enum { TPIDR_EL0 = 0x5e82, TPIDR_EL1 = 0x4684, TPIDR_EL2 = 0x6682, SP_EL0 = 0x4208, ZERO_LINE = 0xd50b7420 };

static unsigned width_of(uint32_t word)
{
    return word >> 31 ? 64 : 32;
}

static void lift_add_immediate(struct lifted *lifted, uint32_t word)
{
    int64_t immediate = (int64_t)bits(word, 10, 12) << (bits(word, 22, 1) * 12);
    unsigned target = bits(word, 29, 1) ? general_register(word, 0) : bits(word, 0, 5);
    if (target == NO_REGISTER)
        emit(lifted, OP_COMPARE, NO_REGISTER, bits(word, 5, 5), NO_REGISTER, 0, immediate);
    else
        emit_add(lifted, target, bits(word, 5, 5), bits(word, 30, 1) ? -immediate : immediate);
}

// A run of ones, rotated within an element that repeats.
static uint64_t logical_immediate(uint32_t word)
{
    unsigned size = 1U << (31 - __builtin_clz(bits(word, 22, 1) << 6 | bits(~word, 10, 6) | 1));
    unsigned rotation = bits(word, 16, 6) & (size - 1);
    uint64_t ones = low_bits((bits(word, 10, 6) & (size - 1)) + 1);
    uint64_t element = rotation ? (ones >> rotation | ones << (size - rotation)) & low_bits(size) : ones;
    for (; size < 64; size *= 2)
        element |= element << size;
    return element & low_bits(width_of(word));
}

static void lift_logical_immediate(struct lifted *lifted, uint32_t word)
{
    unsigned operation = bits(word, 29, 2), source = general_register(word, 5);
    unsigned target = operation == 3 ? general_register(word, 0) : bits(word, 0, 5);
    if (operation == 1)
        emit(lifted, OP_OR, target, source, NO_REGISTER, 0, (int64_t)logical_immediate(word));
    else if (operation == 2)
        emit_clobber(lifted, target);
    else
        emit_bits(lifted, target, source, 0, logical_immediate(word));
}

static void lift_move_wide(struct lifted *lifted, uint32_t word)
{
    unsigned operation = bits(word, 29, 2), shift = bits(word, 21, 2) * 16, target = general_register(word, 0);
    int64_t value = arm64_wide_immediate(word);
    if (operation == 3) {
        emit_bits(lifted, target, target, 0, ~(0xffffULL << shift));
        emit(lifted, OP_OR, target, target, NO_REGISTER, 0, value);
    } else {
        emit_constant(lifted, OP_SUM, target, value);
    }
}

static void lift_bit_field(struct lifted *lifted, uint32_t word)
{
    unsigned width = width_of(word), rotation = bits(word, 16, 6) % width, top = bits(word, 10, 6) % width;
    unsigned operation = bits(word, 29, 2), target = general_register(word, 0), source = general_register(word, 5);
    int shift = top >= rotation ? -(int)rotation : (int)(width - rotation);
    uint64_t mask = top >= rotation ? low_bits(top - rotation + 1) : low_bits(top + 1) << shift;
    if (operation == 1)
        emit_insert(lifted, target, mask);
    else if (operation == 0 && !rotation && (top == 7 || top == 15 || top == 31))
        emit_sign_extend(lifted, target, source, (top + 1) / 8);
    else
        emit_bits(lifted, target, source, shift, mask);
}

static void lift_immediate(struct lifted *lifted, uint32_t word)
{
    switch (bits(word, 23, 3)) {
    case 0:
    case 1:
        emit_constant(lifted, OP_ADDRESS, general_register(word, 0),
                      arm64_relative_address(word, lifted->instruction.address));
        break;
    case 2: lift_add_immediate(lifted, word); break;
    case 4: lift_logical_immediate(lifted, word); break;
    case 5: lift_move_wide(lifted, word); break;
    case 6: lift_bit_field(lifted, word); break;
    default: emit_clobber(lifted, general_register(word, 0));
    }
}

static void lift_add_register(struct lifted *lifted, uint32_t word)
{
    unsigned target = general_register(word, 0), base = general_register(word, 5), index = general_register(word, 16);
    unsigned shift = bits(word, 10, 6);
    if (bits(word, 21, 1)) {
        unsigned size = 1 << bits(word, 13, 2);
        target = bits(word, 29, 1) ? target : bits(word, 0, 5);
        base = bits(word, 5, 5);
        shift &= 7;
        if (bits(word, 15, 1) && size < 8) {
            emit_sign_extend(lifted, REGISTER_SCRATCH, index, size);
            index = REGISTER_SCRATCH;
        }
    } else if (bits(word, 22, 2)) {
        emit_bits(lifted, REGISTER_SCRATCH, index, -(int)shift, low_bits(width_of(word)) >> shift);
        index = REGISTER_SCRATCH;
        shift = 0;
    }
    emit(lifted, OP_SUM, target, base, index, (int64_t)((bits(word, 30, 1) ? UINT64_MAX : 1) << shift), 0);
}

static void lift_register(struct lifted *lifted, uint32_t word)
{
    unsigned target = general_register(word, 0), first = general_register(word, 5), second = general_register(word, 16);
    if ((word & 0x7f200000) == 0x2a000000) { // orr, mov
        bool is_move = first == NO_REGISTER && !bits(word, 10, 6);
        if (bits(word, 10, 6))
            emit_clobber(lifted, second = REGISTER_SCRATCH);
        emit(lifted, is_move ? OP_SUM : OP_OR, target, is_move ? second : first, is_move ? NO_REGISTER : second, 0, 0);
    } else if (((word & 0x7fe0fc00) == 0x0a000000 || (word & 0x7fe0fc00) == 0x6a000000)) {
        emit(lifted, OP_AND, target, first, second, 0, 0);
    } else if ((word & 0x1f000000) == 0x0b000000) {
        lift_add_register(lifted, word);
    } else if ((word & 0x7fe00c00) == 0x1a800000) { // csel
        emit(lifted, OP_SELECT, target, first, second, 0, 0);
    } else if ((word & 0x7f600000) == 0x1b000000 || (word & 0x7f600000) == 0x1b200000) { // multiply and add
        emit(lifted, OP_MULTIPLY, REGISTER_SCRATCH, first, second, 0, 0);
        emit(lifted, OP_SUM, target, general_register(word, 10), REGISTER_SCRATCH, bits(word, 15, 1) ? -1 : 1, 0);
    } else if ((word & 0x1fe00000) != 0x1a400000 && (word & 0xffff8000) != 0xdac10000) {
        // Anything but a conditional comparison or pointer authentication.
        emit_clobber(lifted, target);
    }
}

static void lift_system(struct lifted *lifted, uint32_t word)
{
    unsigned target = general_register(word, 0);
    if ((word & ~31U) == ZERO_LINE && target != NO_REGISTER) {
        lifted->instruction.access = ACCESS_STORE;
        lifted->instruction.displacement = 0;
        lifted->instruction.base_register = arm64_register_name('x', target);
        emit(lifted, OP_STORE, NO_REGISTER, target, NO_REGISTER, 0, 0);
    }
    if (!bits(word, 21, 1))
        return;
    switch (bits(word, 5, 15)) {
    case TPIDR_EL0: emit_add(lifted, target, REGISTER_THREAD, 0); break;
    case TPIDR_EL1:
    case TPIDR_EL2: emit_add(lifted, target, REGISTER_PER_CPU, 0); break;
    case SP_EL0: emit_add(lifted, target, REGISTER_TASK, 0); break;
    default: emit_clobber(lifted, target);
    }
}

static int64_t relative_target(const struct lifted *lifted, uint32_t field, unsigned width)
{
    return (int64_t)(lifted->instruction.address + sign_extend(field, width) * 4);
}

static void lift_branch(struct lifted *lifted, uint32_t word)
{
    static const uint8_t through_register[8] = {BRANCH_JMP, BRANCH_CALL, BRANCH_RETURN, 0, BRANCH_IRET, BRANCH_IRET};
    if ((word & 0x7c000000) == 0x14000000) {
        emit_branch(lifted, word >> 31 ? BRANCH_CALL : BRANCH_JMP, relative_target(lifted, word, 26), NO_REGISTER);
    } else if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) {
        bool tests_register = bits(word, 29, 1);
        if (tests_register)
            emit(lifted, OP_COMPARE, NO_REGISTER, general_register(word, 0), NO_REGISTER, 0, 0);
        if (tests_register || !bits(word, 1, 3))
            emit_if_equal(lifted, 0, !bits(word, tests_register ? 24 : 0, 1));
        emit_branch(lifted, BRANCH_JCC, relative_target(lifted, word >> 5, 19), NO_REGISTER);
    } else if ((word & 0x7e000000) == 0x36000000) {
        emit_bits(lifted, NO_REGISTER, general_register(word, 0), 0, 1ULL << (word >> 31 << 5 | bits(word, 19, 5)));
        emit_branch(lifted, BRANCH_JCC, relative_target(lifted, word >> 5, 14), NO_REGISTER);
    } else if ((word & 0x7e000000) == 0x74000000) { // cb<cc>
        emit_branch(lifted, BRANCH_JCC, relative_target(lifted, word >> 5, 9), NO_REGISTER);
    } else if ((word & 0xffc0001f) == 0x5500001f) { // retaasppc, retabsppc
        emit_branch(lifted, BRANCH_RETURN, UNKNOWN, NO_REGISTER);
    } else if (word >> 25 == 0x6b) {
        enum branch_kind kind = through_register[bits(word, 21, 3)];
        emit_branch(lifted, kind, UNKNOWN, bits(word, 21, 3) < 2 ? general_register(word, 5) : NO_REGISTER);
    } else if ((word & 0xffe0001f) == 0xd4000001) {
        lifted->instruction.branch_kind = BRANCH_SYSCALL;
        emit_clobber(lifted, 0);
    } else if ((word & 0xffe0001f) == 0xd4200000) {
        lifted->flow = FLOW_TRAPS;
    } else if (word >> 22 == 0x354) {
        lift_system(lifted, word);
    }
}

// The floating-point, SIMD and SVE instructions whose result is in a general register.
static bool writes_general_register(uint32_t word)
{
    static const struct {
        uint32_t mask, value;
    } patterns[] = {
        {0x5f26fc00, 0x1e200000},                           // conversions
        {0x5f26fc00, 0x1e240000}, {0x5f260000, 0x1e000000}, // to fixed point
        {0x5f27fc00, 0x1e260000},                           // fmov
        {0xbfe0ec00, 0x0e002c00},                           // smov, umov
        {0xff20e000, 0x0420e000},                           // element counts
        {0xff20f000, 0x04205000},                           // addvl, rdvl
        {0xff3fc000, 0x25208000},                           // cntp
        {0xff38f800, 0x25288800},                           // incp
        {0xff2ee000, 0x0520a000},                           // lasta, clasta
    };
    for (size_t i = 0; i < LENGTH(patterns); i++)
        if ((word & patterns[i].mask) == patterns[i].value)
            return true;
    return false;
}

static bool lift(const struct code *code, struct lifted *lifted)
{
    lift_begin(lifted, code, 4);
    if (code->bytes.size < 4)
        return false;
    uint32_t word = load_u32(code->bytes.data, false);
    lifted->instruction.opcode = word;
    if (bits(word, 26, 3) == 4)
        lift_immediate(lifted, word);
    else if (bits(word, 26, 3) == 5)
        lift_branch(lifted, word);
    else if (bits(word, 25, 3) == 5)
        lift_register(lifted, word);
    else if (!(word >> 16))
        lifted->flow = FLOW_ENDS;
    else if (!arm64_lift_memory(word, lifted) && !arm64_lift_scalable_memory(word, lifted) &&
             writes_general_register(word))
        emit_clobber(lifted, general_register(word, 0));
    return true;
}

static bool decode(const struct code *code, struct instruction *instruction)
{
    return decode_by_lifting(lift, code, instruction);
}

static bool print(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands)
{
    struct instruction instruction;
    return decode(code, &instruction) && arm64_print(printer, &instruction, mnemonic, operands);
}

const struct instruction_set arm64_instructions = {
    .width = 4,
    .decode = decode,
    .print = print,
    .lift = lift,
    .timing = &arm64_timing,
    .abi = {.stack_pointer = STACK_POINTER,
            .results = {0, 1},
            .arguments = {0, 1, 2, 3, 4, 5, 6, 7},
            .argument_count = 8,
            .entry_register = NO_REGISTER,
            .table_register = NO_REGISTER,
            .thread_register = REGISTER_THREAD,
            .thread_header_size = 16,
            .thread_offset_relocation = R_AARCH64_TLS_TPREL,
            .thread_module_relocation = R_AARCH64_TLS_DTPMOD,
            .thread_descriptor_relocation = R_AARCH64_TLSDESC,
            .kernel_register = REGISTER_TASK,
            .kernel_struct = "task_struct"},
};
