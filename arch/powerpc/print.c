// The text of powerpc instructions. capstone 4 stops at POWER8 and misreads some later words, so those come first.
#include "powerpc/print.h"

#include "powerpc/memory.h"

#include <capstone/capstone.h>
#include <inttypes.h>

// Operands, a letter each, are spelled out in print_operand. A leading dot means that the low bit records.
struct powerpc_pattern {
    uint32_t mask, value;
    const char *mnemonic, *operands;
};

#define D(primary) 0xfc000000, (uint32_t)(primary) << 26
#define X(extended) 0xfc0007fe, 31U << 26 | (extended) << 1
#define QUAD(extended) 0xfc0007ff, 63U << 26 | (extended) << 1
#define VA(extended) 0xfc00003f, 4U << 26 | (extended)
#define VX(extended) 0xfc0007ff, 4U << 26 | (extended)

static const struct powerpc_pattern patterns[] = {
    // capstone prints these immediates without their sign.
    {0xfc1f0000, 14U << 26, "li", "tI"},
    {0xfc1f0000, 15U << 26, "lis", "tI"},
    {D(14), "addi", "taI"},
    {D(15), "addis", "taI"},
    {D(12), "addic", "taI"},
    {D(13), "addic.", "taI"},
    {D(8), "subfic", "taI"},
    {D(7), "mulli", "taI"},
    {0xffe00000, 11U << 26, "cmpwi", "aI"},
    {0xffe00000, 11U << 26 | 1 << 21, "cmpdi", "aI"},
    {0xfc200000, 11U << 26, "cmpwi", "faI"},
    {0xfc200000, 11U << 26 | 1 << 21, "cmpdi", "faI"},
    {D(2), "tdi", "TaI"},
    {D(3), "twi", "TaI"},
    {0xfc0007fc, 31U << 26 | 445 << 2, "extswsli", ".ath"},
    {X(538), "cnttzw", ".at"},
    {X(570), "cnttzd", ".at"},
    {X(26), "cntlzw", ".at"},
    {X(265), "modud", "tab"},
    {X(267), "moduw", "tab"},
    {X(777), "modsd", "tab"},
    {X(779), "modsw", "tab"},
    {X(393), "divdeu", ".tab"},
    {X(395), "divweu", ".tab"},
    {X(425), "divde", ".tab"},
    {X(427), "divwe", ".tab"},
    {X(508), "cmpb", "atb"},
    {X(252), "bpermd", "atb"},
    {X(122), "popcntb", "at"},
    {X(154), "prtyw", "at"},
    {X(186), "prtyd", "at"},
    {X(282), "cdtbcd", "at"},
    {X(314), "cbcdtd", "at"},
    {X(74), "addg6s", "tab"},
    {X(170), "addex", "tab0"},
    {X(128), "setb", "tg"},
    {X(384), "setbc", "tA"},
    {X(416), "setbcr", "tA"},
    {X(448), "setnbc", "tA"},
    {X(480), "setnbcr", "tA"},
    {X(192), "cmprb", "flab"},
    {X(224), "cmpeqb", "fab"},
    {X(576), "mcrxrx", "f"},
    {X(755), "darn", "tL"},
    {X(155), "brw", "at"},
    {X(187), "brd", "at"},
    {X(219), "brh", "at"},
    {X(59), "cntlzdm", "atb"},
    {X(571), "cnttzdm", "atb"},
    {X(156), "pdepd", "atb"},
    {X(188), "pextd", "atb"},
    {X(220), "cfuged", "atb"},
    {X(51), "mfvsrd", "ax"},
    {X(115), "mfvsrwz", "ax"},
    {X(307), "mfvsrld", "ax"},
    {X(179), "mtvsrd", "xa"},
    {X(211), "mtvsrwa", "xa"},
    {X(243), "mtvsrwz", "xa"},
    {X(403), "mtvsrws", "xa"},
    {X(435), "mtvsrdd", "xzb"},
    {X(278), "dcbt", "zbT"},
    {X(246), "dcbtst", "zbT"},
    {X(654), "tbegin.", ""},
    {X(686), "tend.", ""},
    {X(910), "tabort.", "a"},
    {VA(48), "maddhd", "tabc"},
    {VA(49), "maddhdu", "tabc"},
    {VA(51), "maddld", "tabc"},
    {VX(1549), "vextublx", "tav"},
    {VX(1613), "vextuhlx", "tav"},
    {VX(1677), "vextuwlx", "tav"},
    {VX(1805), "vextubrx", "tav"},
    {VX(1869), "vextuhrx", "tav"},
    {VX(1933), "vextuwrx", "tav"},
    {0xfc1f07ff, 4U << 26 | 1538, "vclzlsbb", "tv"},
    {0xfc1f07ff, 4U << 26 | 1 << 16 | 1538, "vctzlsbb", "tv"},
    {VX(192), "vaddudm", "DUv"},
    {VX(256), "vadduqm", "DUv"},
    {VX(1216), "vsubudm", "DUv"},
    {VX(1280), "vsubuqm", "DUv"},
    {VX(137), "vmuluwm", "DUv"},
    {VX(136), "vmulouw", "DUv"},
    {VX(392), "vmulosw", "DUv"},
    {VX(648), "vmuleuw", "DUv"},
    {VX(904), "vmulesw", "DUv"},
    {VX(457), "vmulld", "DUv"},
    {VX(194), "vmaxud", "DUv"},
    {VX(450), "vmaxsd", "DUv"},
    {VX(706), "vminud", "DUv"},
    {VX(962), "vminsd", "DUv"},
    {VX(196), "vrld", "DUv"},
    {VX(1476), "vsld", "DUv"},
    {VX(1732), "vsrd", "DUv"},
    {VX(964), "vsrad", "DUv"},
    {VX(1668), "veqv", "DUv"},
    {VX(1412), "vnand", "DUv"},
    {VX(1348), "vorc", "DUv"},
    {VX(1102), "vpkudum", "DUv"},
    {VX(1356), "vbpermq", "DUv"},
    {VX(1484), "vbpermd", "DUv"},
    {VX(1676), "vmrgow", "DUv"},
    {VX(1932), "vmrgew", "DUv"},
    {VX(1032), "vpmsumb", "DUv"},
    {VX(1096), "vpmsumh", "DUv"},
    {VX(1160), "vpmsumw", "DUv"},
    {VX(1224), "vpmsumd", "DUv"},
    {VX(1288), "vcipher", "DUv"},
    {VX(1289), "vcipherlast", "DUv"},
    {VX(1352), "vncipher", "DUv"},
    {VX(1353), "vncipherlast", "DUv"},
    {VX(199), "vcmpequd", "DUv"},
    {VX(1223), "vcmpequd.", "DUv"},
    {VX(711), "vcmpgtud", "DUv"},
    {VX(1735), "vcmpgtud.", "DUv"},
    {VX(967), "vcmpgtsd", "DUv"},
    {VX(1991), "vcmpgtsd.", "DUv"},
    {VX(7), "vcmpneb", "DUv"},
    {VX(1031), "vcmpneb.", "DUv"},
    {VX(71), "vcmpneh", "DUv"},
    {VX(1095), "vcmpneh.", "DUv"},
    {VX(135), "vcmpnew", "DUv"},
    {VX(1159), "vcmpnew.", "DUv"},
    {VX(263), "vcmpnezb", "DUv"},
    {VX(1287), "vcmpnezb.", "DUv"},
    {VX(1292), "vgbbd", "Dv"},
    {VX(1614), "vupkhsw", "Dv"},
    {VX(1742), "vupklsw", "Dv"},
    {VX(1794), "vclzb", "Dv"},
    {VX(1858), "vclzh", "Dv"},
    {VX(1922), "vclzw", "Dv"},
    {VX(1986), "vclzd", "Dv"},
    {VX(1795), "vpopcntb", "Dv"},
    {VX(1859), "vpopcnth", "Dv"},
    {VX(1923), "vpopcntw", "Dv"},
    {VX(1987), "vpopcntd", "Dv"},
    {QUAD(4), "xsaddqp", "DUv"},
    {QUAD(516), "xssubqp", "DUv"},
    {QUAD(36), "xsmulqp", "DUv"},
    {QUAD(548), "xsdivqp", "DUv"},
    {QUAD(388), "xsmaddqp", "DUv"},
    {QUAD(100), "xscpsgnqp", "DUv"},
    {QUAD(868), "xsiexpqp", "DUv"},
    {QUAD(644), "xscmpuqp", "fUv"},
    {QUAD(132), "xscmpoqp", "fUv"},
    {QUAD(228), "xscmpgtqp", "DUv"},
    {0xfc1f07ff, 63U << 26 | 804 << 1, "xsabsqp", "Dv"},
    {0xfc1f07ff, 4U << 26 | 8 << 16 | 1602, "vextractbm", "tv"},
    {0xfc1f07fc, 60U << 26 | 267 << 2, "xscvdpspn", "xw"},
    {0xfc1f07fc, 60U << 26 | 331 << 2, "xscvspdpn", "xw"},
    {0xfc1807fe, 60U << 26 | 360 << 1, "xxspltib", "xi"},
    {0xfc0007f8, 60U << 26 | 0 << 3, "xsaddsp", "xyw"},
    {0xfc0007f8, 60U << 26 | 8 << 3, "xssubsp", "xyw"},
    {0xfc0007f8, 60U << 26 | 16 << 3, "xsmulsp", "xyw"},
    {0xfc0007f8, 60U << 26 | 24 << 3, "xsdivsp", "xyw"},
    {0xfc0007f8, 60U << 26 | 26 << 3, "xxperm", "xyw"},
    {0xfc0007f8, 60U << 26 | 170 << 3, "xxlorc", "xyw"},
    {0xfc0007f8, 60U << 26 | 178 << 3, "xxlnand", "xyw"},
    {0xfc0007f8, 60U << 26 | 186 << 3, "xxleqv", "xyw"},
    {0xfc00003e, 19U << 26 | 2 << 1, "addpcis", "tp"},
    {0xfffff01f, 17U << 26 | 1, "scv", "s"},
    {0xffffffff, 19U << 26 | 82 << 1, "rfscv", ""},
    {0xffffffff, 19U << 26 | 274 << 1, "hrfid", ""},
    {0xffffffff, 19U << 26 | 370 << 1, "stop", ""},
};

static void print_operand(char letter, uint32_t word, struct text *operands)
{
    unsigned t = bits(word, 21, 5), a = bits(word, 16, 5), b = bits(word, 11, 5);
    switch (letter) {
    case 't': text_format(operands, "r%u", t); break;
    case 'z': text_format(operands, a ? "r%u" : "%u", a); break;
    case 'a': text_format(operands, "r%u", a); break;
    case 'b': text_format(operands, "r%u", b); break;
    case 'c': text_format(operands, "r%u", word >> 6 & 31); break;
    case 'T': text_format(operands, "%u", t); break;
    case 'A': text_format(operands, "%u", a); break;
    case 'x': text_format(operands, "vs%u", t + 32 * (word & 1)); break;
    case 'v': text_format(operands, "v%u", b); break;
    case 'D': text_format(operands, "v%u", t); break;
    case 'U': text_format(operands, "v%u", a); break;
    case 'y': text_format(operands, "vs%u", a + 8 * (word & 4)); break;
    case 'w': text_format(operands, "vs%u", b + 16 * (word & 2)); break;
    case 'i': text_format(operands, "%u", word >> 11 & 255); break;
    case 'f': text_format(operands, "cr%u", t >> 2); break;
    case 'g': text_format(operands, "cr%u", a >> 2); break;
    case 'h': text_format(operands, "%u", b + 16 * (word & 2)); break;
    case 'l': text_format(operands, "%u", t & 1); break;
    case 'L': text_format(operands, "%u", a & 3); break;
    case 's': text_format(operands, "%u", word >> 5 & 127); break;
    case 'I': text_format(operands, "%d", (int)sign_extend(word, 16)); break;
    case 'p': text_format(operands, "%" PRId64, addpcis_immediate(word)); break;
    default: text_append(operands, &letter, 1);
    }
}

static bool print_pattern(uint32_t word, struct text *mnemonic, struct text *operands)
{
    for (const struct powerpc_pattern *pattern = patterns; pattern < patterns + LENGTH(patterns); pattern++) {
        if ((word & pattern->mask) != pattern->value)
            continue;
        bool can_record = *pattern->operands == '.';
        text_format(mnemonic, "%s%s", pattern->mnemonic, can_record && (word & 1) ? "." : "");
        for (const char *letter = pattern->operands + can_record; *letter; letter++) {
            print_operand(*letter, word, operands);
            text_add(operands, letter[1] ? "," : "");
        }
        return true;
    }
    return false;
}

static bool print_prefixed_add(uint32_t prefix, uint32_t word, struct text *mnemonic, struct text *operands)
{
    if (!is_prefixed_add(prefix, word))
        return false;
    unsigned base = bits(word, 16, 5);
    text_add(mnemonic, base ? "paddi" : bits(prefix, 20, 1) ? "pla" : "pli");
    text_format(operands, "r%u,", word >> 21 & 31);
    if (base)
        text_format(operands, "r%u,", base);
    text_format(operands, "%" PRId64, prefixed_immediate(prefix, word));
    return true;
}

// The usual names of rotations and of moves, where capstone has none.
static bool print_alias(uint32_t word, struct text *mnemonic, struct text *operands)
{
    unsigned primary = primary_opcode(word), source = bits(word, 21, 5), b = bits(word, 11, 5),
             extended = bits(word, 1, 10);
    unsigned count = b + 16 * (word & 2), bound = bits(word, 6, 5) + (word & 32), amount = 0;
    const char *name = NULL;
    if (primary == PRIMARY_X && source == b) {
        name = extended == X_OR ? "mr" : extended == X_NOR ? "not" : NULL;
    } else if (primary == PRIMARY_MD && bits(word, 2, 3) == MD_RLDICL && count + bound == 64) {
        name = "srdi";
        amount = bound;
    } else if (primary == PRIMARY_MD && bits(word, 2, 3) == MD_RLDICR && bound != 63 &&
               (!count || count + bound == 63)) {
        name = count ? "sldi" : "clrrdi";
        amount = 63 - bound;
    } else if (primary == PRIMARY_RLWINM && !bits(word, 6, 10) && bits(word, 1, 5) != 31) {
        name = "clrrwi";
        amount = 31 - bits(word, 1, 5);
    }
    if (!name)
        return false;
    text_format(mnemonic, "%s%s", name, word & 1 ? "." : "");
    text_format(operands, amount ? "r%u,r%u,%u" : "r%u,r%u", word >> 16 & 31, source, amount);
    return true;
}

// capstone drops the target or the link of some conditional branches, and of others the condition.
static bool print_conditional_branch(const struct instruction *instruction, uint32_t word, struct text *mnemonic,
                                     struct text *operands)
{
    static const char *const conditions[2][4] = {{"ge", "le", "ne", "ns"}, {"lt", "gt", "eq", "so"}};
    static const char *const hints[] = {"", "", "-", "+"};
    unsigned primary = primary_opcode(word), extended = bits(word, 1, 10), options = bits(word, 21, 5),
             bit = bits(word, 16, 5);
    if (primary != PRIMARY_BC && !(primary == PRIMARY_XL && (extended == XL_BCLR || extended == XL_BCCTR)))
        return false;
    const char *condition = "c", *hint = "";
    if ((options & 20) == 4) {
        condition = conditions[options >> 3 & 1][bit & 3];
        hint = hints[options & 3];
        if (bit >> 2)
            text_format(operands, "cr%u", bit >> 2);
    } else if ((options & 20) == 16) {
        condition = options & 2 ? "dz" : "dnz";
        hint = hints[(options >> 2 & 2) | (options & 1)];
    } else if (options == 20 && primary == PRIMARY_XL) {
        condition = "";
    } else {
        text_format(operands, "%u,%u", options, bit);
    }
    const char *through = primary == PRIMARY_BC ? "" : extended == XL_BCLR ? "lr" : "ctr";
    text_format(mnemonic, "b%s%s%s%s%s", condition, through, word & 1 ? "l" : "",
                primary == PRIMARY_BC && (word & 2) ? "a" : "", hint);
    if (primary == PRIMARY_BC)
        text_format(operands, "%s0x%" PRIx64, operands->count ? "," : "", instruction->branch_target);
    return true;
}

bool powerpc_print(struct printer *printer, const struct instruction *instruction, uint32_t prefix, uint32_t word,
                   struct text *mnemonic, struct text *operands)
{
    struct memory_instruction memory;
    if (powerpc_read_memory(prefix, word, &memory)) {
        powerpc_print_memory(&memory, word, mnemonic, operands);
        return true;
    }
    if (prefix)
        return print_prefixed_add(prefix, word, mnemonic, operands);
    uint8_t bytes[4];
    store_unsigned(bytes, sizeof bytes, true, word);
    struct capstone_request request = {
        CS_ARCH_PPC, CS_MODE_64 | CS_MODE_BIG_ENDIAN, bytes, instruction->address, instruction->branch_target, true,
        ","};
    return print_conditional_branch(instruction, word, mnemonic, operands) || print_alias(word, mnemonic, operands) ||
           print_pattern(word, mnemonic, operands) || print_with_capstone(printer, &request, mnemonic, operands);
}
