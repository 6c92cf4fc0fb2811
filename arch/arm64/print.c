// The text of arm64 instructions: those added after Armv8.0 here, and the rest from capstone.
#include "arm64/memory.h"

#include <capstone/capstone.h>
#include <inttypes.h>

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

// Letters that stand for a part of the word are spelled out in print_letter and print_operand.
struct arm64_pattern {
    uint32_t mask, value;
    const char *mnemonic, *operands;
};

static const struct arm64_pattern patterns[] = {
    {0x3f20fc00, 0x38208000, "swpALS", "m, d, [N]"},
    {0x3ffffc00, 0x38bfc000, "ldaprS", "d, [N]"},
    {0x3fa08c1f, 0x3820001f, "stOLS", "m, [N]"},
    {0x3f208c00, 0x38200000, "ldOALS", "m, d, [N]"},
    {0x3fa07c00, 0x08a07c00, "casCS", "m, d, [N]"},
    {0xbfa07c00, 0x08207c00, "caspC", "p, [N]"},
    {0x3ffffc00, 0x08df7c00, "ldlarS", "d, [N]"},
    {0x3ffffc00, 0x089f7c00, "stllrS", "d, [N]"},
    {0x3fe00c00, 0x19000000, "stlurS", "d, [NI]"},
    {0x3fe00c00, 0x19400000, "ldapurS", "d, [NI]"},
    {0xffe00c00, 0x99800000, "ldapursw", "D, [NI]"},
    {0xbfe00c00, 0x19800000, "ldapursS", "D, [NI]"},
    {0xbfe00c00, 0x19c00000, "ldapursS", "d, [NI]"},
    {0xffa00c00, 0xf8200400, "ldraa", "D, [NI]"},
    {0xffa00c00, 0xf8200c00, "ldraa", "D, [NI]!"},
    {0xffa00c00, 0xf8a00400, "ldrab", "D, [NI]"},
    {0xffa00c00, 0xf8a00c00, "ldrab", "D, [NI]!"},
    {0xffe00c00, 0xd9600000, "ldg", "D, [NI]"},
    {0xff200c00, 0xd9200800, "stTg", "D, [NI]"},
    {0xff200c00, 0xd9200c00, "stTg", "D, [NI]!"},
    {0xff200c00, 0xd9200400, "stTg", "D, [N]J"},
    {0x7f800000, 0x52800000, "mov", "g, #V"},
    {0x7f800000, 0x12800000, "mov", "g, #V"},
    {0xff00001f, 0x54000002, "b.cs", "B"},
    {0xff00001f, 0x54000003, "b.cc", "B"},
    {0xff3fffe0, 0x0420e3e0, "cntE", "D"},
    {0xff3fffe0, 0x0430e3e0, "incE", "D"},
    {0xff3ffff0, 0x2518e3e0, "ptrue", "P"},
    {0xff20fc10, 0x25201c00, "whilelo", "P, O, M"},
    {0xfffffbff, 0xd65f0bff, "retaK", ""},
    {0xfffffbff, 0xd69f0bff, "eretaK", ""},
    {0xfffff81f, 0xd61f081f, "braKz", "N"},
    {0xfffff81f, 0xd63f081f, "blraKz", "N"},
    {0xfffff800, 0xd71f0800, "braK", "N, D"},
    {0xfffff800, 0xd73f0800, "blraK", "N, D"},
    {0xffffffff, 0xd503233f, "paciasp", ""},
    {0xffffffff, 0xd503237f, "pacibsp", ""},
    {0xffffffff, 0xd50323bf, "autiasp", ""},
    {0xffffffff, 0xd50323ff, "autibsp", ""},
    {0xffffffff, 0xd50320ff, "xpaclri", ""},
    {0xffffffff, 0xd503229f, "csdb", ""},
    {0xffffffff, 0xd503241f, "bti", ""},
    {0xffffffff, 0xd503245f, "bti", "c"},
    {0xffffffff, 0xd503249f, "bti", "j"},
    {0xffffffff, 0xd50324df, "bti", "jc"},
    {0xffffffff, 0x00000000, "udf", "#0"},
};

static void print_letter(char letter, uint32_t word, struct text *mnemonic)
{
    static const char *const operations[] = {"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"};
    static const char *const sizes[] = {"b", "h", "", ""}, *const tags[] = {"", "z", "2", "z2"};
    switch (letter) {
    case 'O': text_add(mnemonic, operations[bits(word, 12, 3)]); break;
    case 'A': text_add(mnemonic, bits(word, 23, 1) ? "a" : ""); break;
    case 'L': text_add(mnemonic, bits(word, 22, 1) ? "l" : ""); break;
    case 'C': text_format(mnemonic, "%s%s", bits(word, 22, 1) ? "a" : "", bits(word, 15, 1) ? "l" : ""); break;
    case 'S': text_add(mnemonic, sizes[word >> 30]); break;
    case 'T': text_add(mnemonic, tags[bits(word, 22, 2)]); break;
    case 'E': text_append(mnemonic, &"bhwd"[bits(word, 22, 2)], 1); break;
    case 'K': text_add(mnemonic, bits(word, 10, 1) ? "b" : "a"); break;
    default: text_append(mnemonic, &letter, 1);
    }
}

static const char *data_register(bool is_wide, unsigned number)
{
    return is_wide && number % 32 == 31 ? "xzr" : arm64_register_name(is_wide ? 'x' : 'w', number);
}

static void print_operand(char letter, const struct instruction *instruction, struct text *operands)
{
    uint32_t word = instruction->opcode;
    bool is_wide = bits(word, 30, 1) && (letter == 'p' || word >> 31);
    switch (letter) {
    case 'd':
    case 'D': text_add(operands, data_register(is_wide || letter == 'D', word)); break;
    case 'm': text_add(operands, data_register(is_wide, word >> 16)); break;
    case 'N': text_add(operands, arm64_register_name('x', word >> 5)); break;
    case 'g': text_add(operands, data_register(word >> 31, word)); break;
    case 'O': text_add(operands, data_register(true, word >> 5)); break;
    case 'M': text_add(operands, data_register(true, word >> 16)); break;
    case 'P': text_format(operands, "p%u.%c", word & 15, "bhsd"[bits(word, 22, 2)]); break;
    case 'B': text_format(operands, "0x%" PRIx64, instruction->branch_target); break;
    case 'V':
        text_format(operands, "0x%" PRIx64, (uint64_t)arm64_wide_immediate(word) & low_bits(32 << (word >> 31)));
        break;
    case 'J': text_format(operands, ", #%" PRId64, sign_extend(word >> 12, 9) * 16); break;
    case 'I':
        if (instruction->displacement)
            text_format(operands, ", #%" PRId64, instruction->displacement);
        break;
    case 'p':
        text_format(operands, "%s, %s, %s, %s", data_register(is_wide, word >> 16),
                    data_register(is_wide, (word >> 16) + 1), data_register(is_wide, word),
                    data_register(is_wide, word + 1));
        break;
    default: text_append(operands, &letter, 1);
    }
}

bool arm64_print(struct printer *printer, const struct instruction *instruction, struct text *mnemonic,
                 struct text *operands)
{
    uint32_t word = instruction->opcode;
    for (const struct arm64_pattern *pattern = patterns; pattern < patterns + LENGTH(patterns); pattern++) {
        if ((word & pattern->mask) != pattern->value)
            continue;
        for (const char *letter = pattern->mnemonic; *letter; letter++)
            print_letter(*letter, word, mnemonic);
        for (const char *letter = pattern->operands; *letter; letter++)
            print_operand(*letter, instruction, operands);
        return true;
    }
    uint8_t bytes[4];
    store_unsigned(bytes, sizeof bytes, false, word);
    struct capstone_request request = {CS_ARCH_AARCH64,
                                       CS_MODE_LITTLE_ENDIAN,
                                       bytes,
                                       instruction->address,
                                       instruction->branch_target,
                                       instruction->access != ACCESS_NONE,
                                       ", "};
    // Bit numbers and shift counts read best in decimal.
    request.in_decimal |= (word & 0x1f000000) == 0x13000000 || (word & 0x7e000000) == 0x36000000;
    if ((word & 0x1f000000) == 0x10000000)
        request.target = arm64_relative_address(word, instruction->address);
    if (same_text(instruction->base_register, "pc"))
        request.target = (int64_t)(instruction->address + instruction->displacement);
    return arm64_print_scalable_memory(word, mnemonic, operands) ||
           print_with_capstone(printer, &request, mnemonic, operands);
}
