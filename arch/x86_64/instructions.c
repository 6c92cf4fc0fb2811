// x86-64 through Zydis: lengths, memory operands, branches and text.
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

static enum branch_kind branch_kind_of(const ZydisDecodedInstruction *instruction)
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

static bool read_instruction(const struct code *code, struct decoded *decoded)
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
    if (!read_instruction(code, decoded))
        return false;
    instruction->size = decoded->instruction.length;
    instruction->branch_kind = branch_kind_of(&decoded->instruction);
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

// Zydis spells conditions by their flags; objdump and perf by their comparisons.
static void add_mnemonic(const char *name, struct text *mnemonic)
{
    static const char *const stems[] = {"j", "set", "cmov"};
    static const char *const spellings[][2] = {{"z", "e"},   {"nz", "ne"}, {"nb", "ae"},
                                               {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}};
    for (size_t i = 0; i < LENGTH(stems); i++)
        for (size_t j = 0; starts_with(name, stems[i]) && j < LENGTH(spellings); j++)
            if (!strcmp(name + strlen(stems[i]), spellings[j][0])) {
                text_format(mnemonic, "%s%s", stems[i], spellings[j][1]);
                return;
            }
    text_add(mnemonic, name);
}

static bool print(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands)
{
    static const uint8_t unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                       ZYDIS_FORMATTER_PROP_IMM_PADDING};
    (void)printer;
    struct decoded decoded;
    ZydisFormatter formatter;
    char line[256];
    if (!read_instruction(code, &decoded) || !ZYAN_SUCCESS(ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT)))
        return false;
    for (size_t i = 0; i < LENGTH(unpadded); i++)
        ZydisFormatterSetProperty(&formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.instruction, decoded.operands,
                                                      decoded.instruction.operand_count_visible, line, sizeof line,
                                                      code->address, NULL)))
        return false;

    // Prefixes such as `lock` stay with the mnemonic.
    char *rest = line;
    for (char *word; rest && *rest >= 'a' && *rest <= 'z' && (word = strsep(&rest, " "));) {
        text_add(mnemonic, mnemonic->count ? " " : "");
        add_mnemonic(word, mnemonic);
    }
    enum branch_kind kind = branch_kind_of(&decoded.instruction);
    if ((kind == BRANCH_CALL || kind == BRANCH_JMP) && !decoded.instruction.raw.imm[0].is_relative && rest &&
        *rest != '*')
        text_add(operands, "*");
    while (rest)
        text_add(operands, strsep(&rest, " "));
    return true;
}

const struct instruction_set x86_64_instructions = {
    .decode = decode,
    .print = print,
    .lift = lift,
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
