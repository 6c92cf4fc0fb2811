// The text of x86-64 instructions, in AT&T syntax with the mnemonics of objdump and perf.
#include "x86_64/decoded.h"

// Zydis spells conditions by their flags; objdump and perf by their comparisons.
static void add_condition(const char *name, struct text *mnemonic)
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

static bool is_call_or_jump(const struct decoded *decoded)
{
    return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CALL || decoded->instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
}

static char size_letter(const ZydisDecodedOperand *operand)
{
    return "bwlq"[operand->size >= 64 ? 3 : operand->size / 16];
}

// `formatted` is Zydis's word, which may end in the size of the memory operand.
static void add_mnemonic(const struct decoded *decoded, const char *formatted, struct text *mnemonic)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    bool needs_size = decoded->instruction.meta.category != ZYDIS_CATEGORY_SETCC && !is_call_or_jump(decoded);
    for (unsigned i = 0; i < decoded->instruction.operand_count_visible; i++)
        needs_size &= operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER;
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOVZX:
        text_format(mnemonic, "movz%c%c", size_letter(operands + 1), size_letter(operands));
        break;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
        text_format(mnemonic, "movs%c%c", size_letter(operands + 1), size_letter(operands));
        break;
    case ZYDIS_MNEMONIC_CDQE: text_add(mnemonic, "cltq"); break;
    case ZYDIS_MNEMONIC_CDQ: text_add(mnemonic, "cltd"); break;
    case ZYDIS_MNEMONIC_CQO: text_add(mnemonic, "cqto"); break;
    default: add_condition(needs_size ? formatted : ZydisMnemonicGetString(decoded->instruction.mnemonic), mnemonic);
    }
}

bool x86_64_print(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands)
{
    static const uint8_t unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                       ZYDIS_FORMATTER_PROP_IMM_PADDING};
    (void)printer;
    struct decoded decoded;
    ZydisFormatter formatter;
    char line[256];
    if (!x86_64_read_instruction(code, &decoded) ||
        !ZYAN_SUCCESS(ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT)))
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
    for (bool is_prefix = true; is_prefix;) {
        const char *word = strsep(&rest, " ");
        is_prefix = rest && *rest >= 'a' && *rest <= 'z';
        if (is_prefix)
            text_format(mnemonic, "%s ", word);
        else
            add_mnemonic(&decoded, word, mnemonic);
    }
    if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    if (is_call_or_jump(&decoded) && !decoded.instruction.raw.imm[0].is_relative && rest && *rest != '*')
        text_add(operands, "*");
    while (rest)
        text_add(operands, strsep(&rest, " "));
    return true;
}
