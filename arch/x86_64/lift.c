// x86-64 in neutral operations. A memory operand is loaded into a scratch register, worked on there and stored back.
#include "x86_64/decoded.h"

enum { MEMORY_VALUE = REGISTER_SCRATCH, MEMORY_BASE = REGISTER_SCRATCH_2 };

struct lifter {
    const struct decoded *decoded;
    struct lifted *lifted;
    unsigned base, index, size; // of the memory operand
    int64_t scale, displacement;
};

unsigned x86_64_register_number(ZydisRegister reg)
{
    static const uint8_t numbers[16] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, 8, 9, 10, 11, 12, 13, 14, 15};
    if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    if (reg >= ZYDIS_REGISTER_AX)
        return numbers[(reg - ZYDIS_REGISTER_AX) % 16];
    return numbers[reg - ZYDIS_REGISTER_AL - (reg >= ZYDIS_REGISTER_AH ? 4 : 0)];
}

// How far above bit 0 a register's part begins.
static int shift_of(const ZydisDecodedOperand *operand)
{
    bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    return is_register && operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH ? 8 : 0;
}

static unsigned place_of(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return MEMORY_VALUE;
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_64_register_number(operand->reg.value) : NO_REGISTER;
}

static int64_t immediate_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? operand->imm.value.s : 0;
}

static void prepare_address(struct lifter *lifter, const ZydisDecodedOperand *operand)
{
    const struct instruction *instruction = &lifter->lifted->instruction;
    lifter->base = x86_64_register_number(operand->mem.base);
    lifter->index = x86_64_register_number(operand->mem.index);
    lifter->scale = operand->mem.scale;
    lifter->size = operand->size / 8;
    lifter->displacement = is_pushed(operand) ? -(operand->size / 8) : operand->mem.disp.value;
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        emit_clobber(lifter->lifted, lifter->index = MEMORY_VALUE);
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        emit_constant(lifter->lifted, OP_ADDRESS, lifter->base = MEMORY_BASE, instruction->address + instruction->size);
    if (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS) {
        unsigned segment = operand->mem.segment == ZYDIS_REGISTER_FS ? REGISTER_THREAD : REGISTER_PER_CPU;
        emit(lifter->lifted, OP_SUM, MEMORY_BASE, segment, lifter->base, 1, 0);
        lifter->base = MEMORY_BASE;
    }
}

static void emit_access(const struct lifter *lifter, enum operation_kind kind, unsigned reg, unsigned flags)
{
    emit(lifter->lifted, kind, reg, lifter->base, lifter->index, lifter->scale, lifter->displacement);
    emit_size(lifter->lifted, lifter->size, flags);
}

static void emit_stack_access(struct lifted *lifted, enum operation_kind kind, unsigned reg, int64_t offset)
{
    emit(lifted, kind, reg, RSP, NO_REGISTER, 0, offset);
    emit_size(lifted, 8, 0);
}

// Instructions that move the stack pointer or leave the straight line. False for any other.
static bool lift_control(const struct lifter *lifter)
{
    const ZydisDecodedOperand *first = lifter->decoded->operands;
    struct lifted *lifted = lifter->lifted;
    const struct instruction *instruction = &lifted->instruction;
    ZydisMnemonic mnemonic = lifter->decoded->instruction.mnemonic;
    bool has_operand = lifter->decoded->instruction.operand_count_visible;
    bool names_memory = has_operand && first == lifter->decoded->memory;
    unsigned operand = has_operand ? place_of(first) : NO_REGISTER;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_RET:
        if (lifter->decoded->memory)
            emit_access(lifter, instruction->access == ACCESS_STORE ? OP_STORE : OP_LOAD,
                        names_memory ? MEMORY_VALUE : NO_REGISTER, names_memory ? 0 : IS_LINKAGE);
        emit_branch(lifted, instruction->branch_kind, instruction->branch_target, operand);
        return true;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        if (names_memory)
            emit_access(lifter, OP_LOAD, MEMORY_VALUE, 0);
        emit_stack_access(lifted, OP_STORE, operand, -8);
        emit_add(lifted, RSP, RSP, -8);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
            emit_add(lifted, RSP, operand = RBP, 0);
        if (names_memory)
            emit_access(lifter, OP_STORE, NO_REGISTER, 0);
        else
            emit_stack_access(lifted, OP_LOAD, operand, 0);
        emit_add(lifted, RSP, RSP, 8);
        return true;
    case ZYDIS_MNEMONIC_SYSCALL: emit_clobber(lifted, RAX); return true;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT: lifted->flow = FLOW_TRAPS; return true;
    default:
        if (mnemonic == ZYDIS_MNEMONIC_JZ || mnemonic == ZYDIS_MNEMONIC_JNZ)
            emit_if_equal(lifted, 0, mnemonic == ZYDIS_MNEMONIC_JZ);
        if (instruction->branch_kind)
            emit_branch(lifted, instruction->branch_kind, instruction->branch_target, NO_REGISTER);
        return false;
    }
}

static bool lift_shift(struct lifted *lifted, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
    unsigned target = place_of(operands), count = immediate_of(operands + 1) & 63;
    if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE || shift_of(operands))
        return false;
    uint64_t all = low_bits(operands->size);
    if (mnemonic == ZYDIS_MNEMONIC_SHL)
        emit_bits(lifted, target, target, (int)count, all << count & all);
    else
        emit_bits(lifted, target, target, -(int)count, all >> count);
    return true;
}

// False unless the instruction is one whose result can be expressed.
static bool lift_arithmetic(struct lifted *lifted, const struct decoded *decoded)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    unsigned count = decoded->instruction.operand_count_visible;
    if (!count || place_of(operands) == NO_REGISTER)
        return false;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    unsigned target = place_of(operands), source = count > 1 ? place_of(operands + 1) : NO_REGISTER;
    bool has_immediate = operands[count - 1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    int64_t immediate = immediate_of(operands + count - 1);
    uint64_t all = low_bits(operands->size) << shift_of(operands),
             mask = (uint64_t)immediate << shift_of(operands) & all;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (source == NO_REGISTER && !has_immediate)
            return false;
        emit_add(lifted, target, source, operands->size == 32 ? (int64_t)mask : immediate);
        break;
    case ZYDIS_MNEMONIC_MOVZX:
        if (source == MEMORY_VALUE)
            emit_add(lifted, target, source, 0);
        else
            emit_bits(lifted, target, source, -shift_of(operands + 1), low_bits(operands[1].size));
        break;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD: emit_sign_extend(lifted, target, source, operands[1].size / 8); break;
    case ZYDIS_MNEMONIC_ADD: emit(lifted, OP_SUM, target, target, source, 1, immediate); break;
    case ZYDIS_MNEMONIC_SUB: emit(lifted, OP_SUM, target, target, source, -1, -immediate); break;
    case ZYDIS_MNEMONIC_INC: emit_add(lifted, target, target, 1); break;
    case ZYDIS_MNEMONIC_DEC: emit_add(lifted, target, target, -1); break;
    case ZYDIS_MNEMONIC_NEG: emit(lifted, OP_SUM, target, NO_REGISTER, target, -1, 0); break;
    case ZYDIS_MNEMONIC_OR: emit(lifted, OP_OR, target, target, source, 0, (int64_t)mask); break;
    case ZYDIS_MNEMONIC_IMUL:
        if (count == 1)
            return false;
        emit(lifted, has_immediate ? OP_SUM : OP_MULTIPLY, target, has_immediate ? NO_REGISTER : target, source,
             immediate, 0);
        break;
    case ZYDIS_MNEMONIC_XOR:
        if (source != target)
            return false;
        emit_constant(lifted, OP_SUM, target, 0);
        break;
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_TEST:
        if (mnemonic == ZYDIS_MNEMONIC_TEST && source == target)
            emit(lifted, OP_COMPARE, NO_REGISTER, target, NO_REGISTER, 0, 0);
        else if (!has_immediate)
            emit(lifted, OP_AND, mnemonic == ZYDIS_MNEMONIC_TEST ? NO_REGISTER : target, target, source, 0, 0);
        else if (mnemonic == ZYDIS_MNEMONIC_TEST)
            emit_bits(lifted, NO_REGISTER, target, 0, mask);
        else
            emit_bits(lifted, target, target, 0, operands->size < 32 ? mask | ~all : mask);
        break;
    case ZYDIS_MNEMONIC_CMP:
        if (has_immediate)
            emit(lifted, OP_COMPARE, NO_REGISTER, target, NO_REGISTER, 0, (int64_t)mask);
        break;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR: return lift_shift(lifted, mnemonic, operands);
    default:
        if (decoded->instruction.meta.category != ZYDIS_CATEGORY_CMOV)
            return false;
        emit(lifted, OP_SELECT, target, target, source, 0, 0);
    }
    return true;
}

static void lift_opaque(struct lifted *lifted, const struct decoded *decoded)
{
    uint64_t written = 0;
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++)
        if (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            written |= 1ULL << place_of(&decoded->operands[i]);
    written &= ~(1ULL << NO_REGISTER);
    if (written)
        emit_constant(lifted, OP_CLOBBER, NO_REGISTER, written);
}

static bool uses_float(const struct decoded *decoded)
{
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value >= ZYDIS_REGISTER_ST0 &&
            operand->reg.value <= ZYDIS_REGISTER_ZMM31)
            return true;
    }
    return false;
}

void x86_64_lift_operations(const struct decoded *decoded, struct lifted *lifted)
{
    struct lifter lifter = {.decoded = decoded, .lifted = lifted};
    const ZydisDecodedOperand *operands = decoded->operands;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    enum access access = lifted->instruction.access;
    if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        prepare_address(&lifter, operands + 1);
        emit(lifted, OP_SUM, place_of(operands), lifter.base, lifter.index, lifter.scale, lifter.displacement);
        return;
    }
    if (mnemonic == ZYDIS_MNEMONIC_CDQE) {
        emit_sign_extend(lifted, RAX, RAX, 4);
        return;
    }
    if (decoded->memory)
        prepare_address(&lifter, decoded->memory);
    if (lift_control(&lifter))
        return;
    if (mnemonic == ZYDIS_MNEMONIC_XCHG && !decoded->memory) {
        emit_add(lifted, MEMORY_VALUE, place_of(operands), 0);
        emit_add(lifted, place_of(operands), place_of(operands + 1), 0);
        emit_add(lifted, place_of(operands + 1), MEMORY_VALUE, 0);
        return;
    }
    if (mnemonic == ZYDIS_MNEMONIC_MOV && decoded->memory &&
        place_of(operands + (access == ACCESS_STORE)) < REGISTER_LINK) {
        emit_access(&lifter, access == ACCESS_STORE ? OP_STORE : OP_LOAD, place_of(operands + (access == ACCESS_STORE)),
                    0);
        return;
    }

    unsigned flags = decoded->memory && uses_float(decoded) ? IS_FLOAT : 0;
    if (access & ACCESS_LOAD)
        emit_access(&lifter, OP_LOAD, flags ? NO_REGISTER : MEMORY_VALUE, flags);
    bool is_expressed = lift_arithmetic(lifted, decoded);
    if (access & ACCESS_STORE)
        emit_access(&lifter, OP_STORE, is_expressed ? MEMORY_VALUE : NO_REGISTER, flags);
    if (!is_expressed)
        lift_opaque(lifted, decoded);
}
