// x86-64 through Zydis: lengths, memory operands, branches and text.
#include "timing.h"
#include "x86_64/decoded.h"

#include <elf.h>

static bool only_names_memory(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1: return true;
    default: return instruction->mnemonic == ZYDIS_MNEMONIC_UD1 || instruction->mnemonic == ZYDIS_MNEMONIC_UD0;
    }
}

static bool may_access_memory(const ZydisDecodedInstruction *instruction)
{
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM)
        return !only_names_memory(instruction);
    return instruction->meta.category != ZYDIS_CATEGORY_COND_BR &&
           instruction->meta.category != ZYDIS_CATEGORY_UNCOND_BR;
}

static void describe_access(struct decoded *decoded, struct instruction *instruction)
{
    const ZydisDecodedOperand *end = decoded->operands + decoded->instruction.operand_count;
    for (const ZydisDecodedOperand *operand = decoded->operands; operand < end; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM && operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB))
            continue;
        // Only movs is described by both of its operands.
        if (decoded->memory && decoded->instruction.meta.category != ZYDIS_CATEGORY_STRINGOP)
            break;
        instruction->access |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? ACCESS_LOAD : 0) |
                               (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_STORE : 0);
        decoded->memory = decoded->memory ? decoded->memory : operand;
    }
    const ZydisDecodedOperand *memory = decoded->memory;
    if (!memory)
        return;
    instruction->access_size = memory->size ? memory->size / 8 : UNKNOWN;
    instruction->displacement = is_pushed(memory) ? -(memory->size / 8) : memory->mem.disp.value;
    instruction->base_register = memory->mem.base ? ZydisRegisterGetString(memory->mem.base) : NULL;
    instruction->index_register = memory->mem.index ? ZydisRegisterGetString(memory->mem.index) : NULL;
}

enum branch_kind x86_branch_kind(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return BRANCH_CALL;
    case ZYDIS_MNEMONIC_RET: return BRANCH_RETURN;
    case ZYDIS_MNEMONIC_JMP: return BRANCH_JMP;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER: return BRANCH_SYSCALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT: return BRANCH_SYSRET;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3: return BRANCH_INT;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ: return BRANCH_IRET;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME: return BRANCH_VMENTRY;
    case ZYDIS_MNEMONIC_XEND: return BRANCH_NONE;
    default: return instruction->meta.category == ZYDIS_CATEGORY_COND_BR ? BRANCH_JCC : BRANCH_NONE;
    }
}

bool x86_64_read_instruction(const struct code *code, struct decoded *decoded)
{
    ZydisDecoder decoder;
    decoded->memory = NULL;
    return code->bytes.size &&
           ZYAN_SUCCESS(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->bytes.data, code->bytes.size, &decoded->instruction,
                                               decoded->operands));
}

static bool describe(const struct code *code, struct decoded *decoded, struct instruction *instruction)
{
    *instruction = instruction_at(code, 1);
    if (!x86_64_read_instruction(code, decoded))
        return false;
    instruction->size = decoded->instruction.length;
    instruction->branch_kind = x86_branch_kind(&decoded->instruction);
    if (instruction->branch_kind && decoded->instruction.raw.imm[0].is_relative)
        instruction->branch_target =
            (int64_t)(code->address + instruction->size + decoded->instruction.raw.imm[0].value.u);
    if (may_access_memory(&decoded->instruction))
        describe_access(decoded, instruction);
    return true;
}

static bool decode(const struct code *code, struct instruction *instruction)
{
    struct decoded decoded;
    return describe(code, &decoded, instruction);
}

static bool lift(const struct code *code, struct lifted *lifted)
{
    struct decoded decoded;
    lift_begin(lifted, code, 1);
    if (!describe(code, &decoded, &lifted->instruction)) {
        lifted->flow = FLOW_ENDS;
        return false;
    }
    x86_64_lift_operations(&decoded, lifted);
    return true;
}

static unsigned register_of_thunk(const char *name)
{
    static const char prefix[] = "__x86_indirect_thunk_";
    if (!strcmp(name, "__x86_return_thunk"))
        return REGISTER_LINK;
    if (!starts_with(name, prefix))
        return NO_REGISTER;
    for (ZydisRegister reg = ZYDIS_REGISTER_RAX; reg <= ZYDIS_REGISTER_R15; reg++)
        if (!strcmp(name + strlen(prefix), ZydisRegisterGetString(reg)))
            return x86_64_register_number(reg);
    // The first of them has this name too.
    return strcmp(name + strlen(prefix), "array") != 0 ? NO_REGISTER : RAX;
}

const struct instruction_set x86_64_instructions = {
    .decode = decode,
    .print = x86_64_print,
    .lift = lift,
    .register_of_thunk = register_of_thunk,
    .timing = &x86_64_timing,
    .abi = {.stack_pointer = RSP,
            .results = {RAX, RDX},
            .arguments = {RDI, RSI, RDX, RCX, R8, R9},
            .argument_count = 6,
            .entry_frame_size = 8,
            .entry_register = NO_REGISTER,
            .table_register = NO_REGISTER,
            .thread_register = REGISTER_THREAD,
            .thread_data_is_below = true,
            .canary_offset = 0x28,
            .thread_offset_relocation = R_X86_64_TPOFF64,
            .thread_module_relocation = R_X86_64_DTPMOD64,
            .thread_descriptor_relocation = R_X86_64_TLSDESC,
            .kernel_register = NO_REGISTER},
};
