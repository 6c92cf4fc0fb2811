#include "timing.h"

#include "x86_64/decoded.h"

enum { PERF_FLAGS = 9 };
enum { CARRY = 1 << 0, PARITY = 1 << 2, ZERO = 1 << 6, SIGN = 1 << 7, OVERFLOW = 1 << 11 };

static uint64_t bit_of(ZydisRegister name)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM)
        return vector_bit(ZydisRegisterGetId(name));
    return general_bit(x86_64_register_number(name));
}

static void add_registers(const struct decoded *decoded, struct timing *timing)
{
    const ZydisDecodedOperand *end = decoded->operands + decoded->instruction.operand_count;
    for (const ZydisDecodedOperand *operand = decoded->operands; operand < end; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            timing->reads |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            timing->reads |= bit_of(operand->reg.value);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            timing->writes |= bit_of(operand->reg.value);
    }
    // An instruction that computes with what it loads is itself the first use.
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    if (category == ZYDIS_CATEGORY_DATAXFER && decoded->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
        timing->loads = timing->writes;
}

static bool is_slow(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO: return true;
    default: break;
    }
    const char *name = ZydisMnemonicGetString(instruction->mnemonic);
    return strstr(name, "div") || strstr(name, "sqrt") || strstr(name, "fence") ||
           instruction->mnemonic == ZYDIS_MNEMONIC_PAUSE || instruction->mnemonic == ZYDIS_MNEMONIC_CPUID;
}

static struct timing describe(const struct code *code)
{
    struct timing timing = {0};
    struct decoded decoded;
    if (!x86_64_read_instruction(code, &decoded))
        return timing;
    add_registers(&decoded, &timing);
    timing.is_slow = is_slow(&decoded.instruction);
    timing.is_repeated =
        decoded.instruction.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    switch (decoded.instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST: timing.fuses_with_branch = true; break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND: timing.fuses_with_branch = decoded.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER; break;
    case ZYDIS_MNEMONIC_MFENCE: timing.is_fence = true; break;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_MWAIT: timing.is_idle = true; break;
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ: timing.unmasks_within = 1; break;
    case ZYDIS_MNEMONIC_STI: timing.unmasks_within = 2; break; // it takes effect after the next instruction
    default: break;
    }
    return timing;
}

static enum branch_outcome outcome(const struct code *code, uint64_t flags)
{
    struct decoded decoded;
    if (!x86_64_read_instruction(code, &decoded))
        return OUTCOME_UNKNOWN;
    // A conditional jump is 0x70 or 0x0f 0x80, plus a condition whose lowest bit negates it.
    unsigned opcode = decoded.instruction.opcode;
    if (opcode >> 4 != (decoded.instruction.opcode_map == ZYDIS_OPCODE_MAP_0F ? 8 : 7))
        return OUTCOME_UNKNOWN;
    bool is_less = !(flags & SIGN) != !(flags & OVERFLOW);
    const bool holds[8] = {flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
                           flags & SIGN,     flags & PARITY, is_less,      is_less || (flags & ZERO)};
    return outcome_of(holds[bits(opcode, 1, 3)] != bits(opcode, 0, 1));
}

const struct timing_rules x86_64_timing = {describe,
                                           outcome,
                                           PERF_FLAGS,
                                           CARRY | PARITY | ZERO | SIGN | OVERFLOW,
                                           .counters_use_nmi = true,
                                           .timers_stop_after = true};
