// powerpc, 64- and 32-bit, in either byte order: branches and integer arithmetic.
#include "powerpc/memory.h"
#include "powerpc/print.h"
#include "timing.h"

#include <elf.h>

enum { BRANCH_TO_READ_ADDRESS = 0x429f }; // the high half of bcl 20,31

enum { ALWAYS = 20, IGNORES_COUNTER = 4, IF_TRUE = 8, EQUAL_BIT = 2, LINK_SPR = 8, COUNTER_SPR = 9, TRAP_ALWAYS = 31 };

// The register fields of an instruction word.
struct fields {
    unsigned t, a, b;
};

static void lift_branch(struct lifted *lifted, uint32_t word, bool always, int64_t target, unsigned through)
{
    uint64_t next = lifted->instruction.address + 4;
    if ((word & 1) && ((uint64_t)target == next || word >> 16 == BRANCH_TO_READ_ADDRESS)) {
        // Reads the program counter, and may skip a constant; nothing returns here.
        emit_constant(lifted, OP_ADDRESS, REGISTER_LINK, next);
        emit_branch(lifted, BRANCH_JMP, target, NO_REGISTER);
    } else if (word & 1) {
        emit_branch(lifted, BRANCH_CALL, target, through);
    } else if (through == REGISTER_LINK) {
        emit_branch(lifted, BRANCH_RETURN, UNKNOWN, NO_REGISTER);
    } else {
        emit_branch(lifted, always ? BRANCH_JMP : BRANCH_JCC, target, through);
    }
    if (!always)
        lifted->flow = FLOW_CONTINUES;
}

static int64_t direct_target(const struct lifted *lifted, uint32_t word, unsigned width)
{
    return (int64_t)((word & 2 ? 0 : lifted->instruction.address) + sign_extend(word & ~3U, width));
}

static void lift_xl_form(struct lifted *lifted, uint32_t word, struct fields r)
{
    bool always = (r.t & ALWAYS) == ALWAYS;
    switch (bits(word, 1, 10)) {
    case XL_BCLR: lift_branch(lifted, word, always, UNKNOWN, REGISTER_LINK); break;
    case XL_BCCTR: lift_branch(lifted, word, always, UNKNOWN, REGISTER_COUNTER); break;
    case XL_BCTAR: lift_branch(lifted, word, always, UNKNOWN, NO_REGISTER); break;
    case XL_RFSCV: emit_branch(lifted, BRANCH_SYSRET, UNKNOWN, NO_REGISTER); break;
    case XL_RFID:
    case XL_RFI:
    case XL_RFEBB:
    case XL_HRFID: emit_branch(lifted, BRANCH_IRET, UNKNOWN, NO_REGISTER); break;
    default:
        if (bits(word, 1, 5) == XL_ADDPCIS)
            emit_constant(lifted, OP_ADDRESS, r.t, lifted->instruction.address + 4 + addpcis_immediate(word) * 65536);
    }
}

// Bits `first` to `last`, counted from the most significant of `width`; it wraps if first is after last.
static uint64_t mask_between(unsigned first, unsigned last, unsigned width)
{
    uint64_t from_first = low_bits(width - first), after_last = low_bits(width - 1 - last);
    return first <= last ? from_first & ~after_last : (from_first | ~after_last) & low_bits(width);
}

// A rotation whose mask keeps only one of the two parts is a shift.
static void lift_rotate(struct lifted *lifted, struct fields r, unsigned count, uint64_t mask, unsigned width)
{
    if (!(mask & low_bits(count)))
        emit_bits(lifted, r.a, r.t, (int)count, mask);
    else if (!(mask & ~low_bits(count)))
        emit_bits(lifted, r.a, r.t, (int)count - (int)width, mask);
    else
        emit_clobber(lifted, r.a);
}

static void lift_rotate_64(struct lifted *lifted, uint32_t word, struct fields r)
{
    unsigned count = r.b + 16 * (word & 2), bound = bits(word, 6, 5) + (word & 32);
    switch (bits(word, 2, 3)) {
    case MD_RLDICL: lift_rotate(lifted, r, count, mask_between(bound, 63, 64), 64); break;
    case MD_RLDICR: lift_rotate(lifted, r, count, mask_between(0, bound, 64), 64); break;
    case MD_RLDIC: lift_rotate(lifted, r, count, mask_between(bound, 63 - count, 64), 64); break;
    case MD_RLDIMI: emit_insert(lifted, r.a, mask_between(bound, 63 - count, 64)); break;
    default: emit_clobber(lifted, r.a);
    }
}

static bool is_among(unsigned extended, const uint16_t *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == extended)
            return true;
    return false;
}

// The remaining instructions of PRIMARY_X that write a general register.
static void lift_opaque(struct lifted *lifted, unsigned extended, struct fields r)
{
    // Logic, shifts, counts and moves from vector registers.
    static const uint16_t write_a[] = {X_CNTLZW, X_MFVSRD,  X_CNTLZD, X_CNTLZDM, X_ANDC,    X_MFVSRWZ, X_POPCNTB,
                                       X_NOR,    X_PRTYW,   X_BRW,    X_PDEPD,   X_PRTYD,   X_BRD,     X_PEXTD,
                                       X_BRH,    X_CFUGED,  X_BPERMD, X_CDTBCD,  X_EQV,     X_MFVSRLD, X_CBCDTD,
                                       X_XOR,    X_POPCNTW, X_ORC,    X_NAND,    X_POPCNTD, X_CMPB,    X_CNTTZW,
                                       X_CNTTZD, X_CNTTZDM, X_SRAW,   X_SRAD};
    // Moves from special registers, remainders and conditions.
    static const uint16_t write_t[] = {X_MFCR,  X_ADDG6S, X_MFMSR,  X_SETB,    X_ADDEX, X_MODUD, X_MODUW, X_MFTB,
                                       X_SETBC, X_SETBCR, X_SETNBC, X_SETNBCR, X_DARN,  X_MODSD, X_MODSW};
    // Arithmetic, where the top bit asks for overflow.
    static const uint16_t arithmetic[] = {X_SUBFC, X_MULHDU, X_ADDC, X_MULHWU, X_SUBF,   X_MULHD,  X_MULHW,
                                          X_NEG,   X_SUBFE,  X_ADDE, X_SUBFZE, X_ADDZE,  X_SUBFME, X_MULLD,
                                          X_ADDME, X_MULLW,  X_ADD,  X_DIVDEU, X_DIVWEU, X_DIVDE,  X_DIVWE,
                                          X_DIVDU, X_DIVWU,  X_DIVD, X_DIVW};
    if (is_among(extended, write_a, LENGTH(write_a)))
        emit_clobber(lifted, r.a);
    else if (is_among(extended, write_t, LENGTH(write_t)) || is_among(extended % 512, arithmetic, LENGTH(arithmetic)))
        emit_clobber(lifted, r.t);
}

static void lift_x_form(struct lifted *lifted, uint32_t word, struct fields r)
{
    unsigned extended = bits(word, 1, 10), long_count = r.b + 16 * (word & 2), spr = r.a | r.b << 5;
    unsigned special = spr == LINK_SPR ? REGISTER_LINK : spr == COUNTER_SPR ? REGISTER_COUNTER : NO_REGISTER;
    switch (extended % 32 == X_ISEL ? X_ISEL : extended) {
    case X_TW: lifted->flow = r.t == TRAP_ALWAYS ? FLOW_TRAPS : FLOW_CONTINUES; break;
    case X_ISEL: emit(lifted, OP_SELECT, r.t, register_or_zero(r.a), r.b, 0, 0); break;
    case X_ADD: emit(lifted, OP_SUM, r.t, r.a, r.b, 1, 0); break;
    case X_SUBF: emit(lifted, OP_SUM, r.t, r.b, r.a, -1, 0); break;
    case X_NEG: emit(lifted, OP_SUM, r.t, NO_REGISTER, r.a, -1, 0); break;
    case X_MULLD:
    case X_MULLW: emit(lifted, OP_MULTIPLY, r.t, r.a, r.b, 0, 0); break;
    case X_OR:
        emit(lifted, r.t == r.b ? OP_SUM : OP_OR, r.a, r.t, r.t == r.b ? NO_REGISTER : r.b, 0, 0);
        if (word & 1) // mr. and or. also compare their result with 0
            emit(lifted, OP_COMPARE, NO_REGISTER, r.a, NO_REGISTER, 0, 0);
        break;
    case X_AND: emit(lifted, OP_AND, r.a, r.t, r.b, 0, 0); break;
    case X_SLW:
    case X_SRW: emit(lifted, OP_SHIFT, r.a, r.t, r.b, extended == X_SLW ? 1 : -1, UINT32_MAX); break;
    case X_SLD:
    case X_SRD: emit(lifted, OP_SHIFT, r.a, r.t, r.b, extended == X_SLD ? 1 : -1, -1); break;
    case X_SRAWI: emit_bits(lifted, r.a, r.t, -(int)r.b, low_bits(32 - r.b)); break;
    case X_SRADI:
    case X_SRADI + 1: emit_bits(lifted, r.a, r.t, -(int)long_count, low_bits(64 - long_count)); break;
    case X_EXTSWSLI:
    case X_EXTSWSLI + 1: emit_bits(lifted, r.a, r.t, (int)long_count, ~low_bits(long_count)); break;
    case X_EXTSB: emit_sign_extend(lifted, r.a, r.t, 1); break;
    case X_EXTSH: emit_sign_extend(lifted, r.a, r.t, 2); break;
    case X_EXTSW: emit_sign_extend(lifted, r.a, r.t, 4); break;
    case X_MTSPR: emit_add(lifted, special, r.t, 0); break;
    case X_MFSPR:
        if (special == NO_REGISTER)
            emit_clobber(lifted, r.t);
        else
            emit_add(lifted, r.t, special, 0);
        break;
    default: lift_opaque(lifted, extended, r);
    }
}

static void lift_vector(struct lifted *lifted, uint32_t word, struct fields r)
{
    // Extractions and counts from vector registers.
    static const uint16_t write_t[] = {V_VCLZLSBB, V_VEXTUBLX, V_VEXTUHLX, V_VEXTUWLX,
                                       V_VEXTUBRX, V_VEXTUHRX, V_VEXTUWRX};
    unsigned short_extended = word & 63, extended = word & 2047;
    // In these two, the field of register a picks the instruction: vclzlsbb and vctzlsbb, vextract*m and vcntmb*.
    bool writes_vector = extended == V_VCLZLSBB && r.a > 1;
    bool extracts_mask = extended == V_VEXTRACTBM && ((r.a >= 8 && r.a <= 12) || r.a >= 24);
    if (short_extended == V_MADDLD) {
        emit(lifted, OP_MULTIPLY, REGISTER_SCRATCH, r.a, r.b, 0, 0);
        emit(lifted, OP_SUM, r.t, bits(word, 6, 5), REGISTER_SCRATCH, 1, 0);
    } else if (short_extended == V_MADDHD || short_extended == V_MADDHDU || extracts_mask ||
               (is_among(extended, write_t, LENGTH(write_t)) && !writes_vector)) {
        emit_clobber(lifted, r.t);
    }
}

static bool lift_word(struct lifted *lifted, uint32_t word, struct fields r)
{
    int64_t immediate = sign_extend(word, 16), low = word & 0xffff;
    uint64_t mask = mask_between(bits(word, 6, 5), bits(word, 1, 5), 32);
    switch (primary_opcode(word)) {
    case PRIMARY_ILLEGAL: lifted->flow = FLOW_ENDS; return false;
    case PRIMARY_TDI:
    case PRIMARY_TWI: lifted->flow = r.t == TRAP_ALWAYS ? FLOW_TRAPS : FLOW_CONTINUES; break;
    case PRIMARY_VECTOR: lift_vector(lifted, word, r); break;
    case PRIMARY_MULLI: emit(lifted, OP_SUM, r.t, NO_REGISTER, r.a, immediate, 0); break;
    case PRIMARY_SUBFIC: emit(lifted, OP_SUM, r.t, NO_REGISTER, r.a, -1, immediate); break;
    case PRIMARY_CMPLI:
    case PRIMARY_CMPI:
        if (primary_opcode(word) == PRIMARY_CMPLI || !low) // a table's bound is unsigned
            emit(lifted, OP_COMPARE, NO_REGISTER, r.a, NO_REGISTER, r.t >> 2, low);
        break;
    case PRIMARY_ADDIC:
    case PRIMARY_ADDIC_RECORD: emit_add(lifted, r.t, r.a, immediate); break;
    case PRIMARY_ADDI: emit_add(lifted, r.t, register_or_zero(r.a), immediate); break;
    case PRIMARY_ADDIS: emit_add(lifted, r.t, register_or_zero(r.a), immediate * 65536); break;
    case PRIMARY_BC:
        if ((r.t & ALWAYS) == IGNORES_COUNTER && r.a % 4 == EQUAL_BIT)
            emit_if_equal(lifted, r.a >> 2, r.t & IF_TRUE);
        lift_branch(lifted, word, (r.t & ALWAYS) == ALWAYS, direct_target(lifted, word, 16), NO_REGISTER);
        break;
    case PRIMARY_SC:
        lifted->instruction.branch_kind = BRANCH_SYSCALL;
        emit_clobber(lifted, 3);
        break;
    case PRIMARY_B: lift_branch(lifted, word, true, direct_target(lifted, word, 26), NO_REGISTER); break;
    case PRIMARY_XL: lift_xl_form(lifted, word, r); break;
    case PRIMARY_RLWIMI: emit_insert(lifted, r.a, mask); break;
    case PRIMARY_RLWINM: lift_rotate(lifted, r, r.b, mask, 32); break;
    case PRIMARY_ORI:
        if (low || r.a != r.t) // not a nop
            emit(lifted, OP_OR, r.a, r.t, NO_REGISTER, 0, low);
        break;
    case PRIMARY_ORIS: emit(lifted, OP_OR, r.a, r.t, NO_REGISTER, 0, low << 16); break;
    case PRIMARY_RLWNM:
    case PRIMARY_XORI:
    case PRIMARY_XORIS: emit_clobber(lifted, r.a); break;
    case PRIMARY_ANDI: emit_bits(lifted, r.a, r.t, 0, low); break;
    case PRIMARY_ANDIS: emit_bits(lifted, r.a, r.t, 0, low << 16); break;
    case PRIMARY_MD: lift_rotate_64(lifted, word, r); break;
    case PRIMARY_X: lift_x_form(lifted, word, r); break;
    default: break;
    }
    return true;
}

static bool read_words(const struct code *code, uint32_t *prefix, uint32_t *word)
{
    struct cursor cursor = cursor_over(code->bytes, code->big_endian);
    *prefix = 0;
    *word = cursor_u32(&cursor);
    if (primary_opcode(*word) == PRIMARY_PREFIX) {
        *prefix = *word;
        *word = cursor_u32(&cursor);
    }
    return !cursor.overrun;
}

static bool lift(const struct code *code, struct lifted *lifted)
{
    uint32_t prefix, word;
    lift_begin(lifted, code, 4);
    if (!read_words(code, &prefix, &word))
        return false;
    lifted->instruction.size = prefix ? 8 : 4;
    lifted->instruction.opcode = (int64_t)((uint64_t)prefix << 32 | word);

    struct fields r = {bits(word, 21, 5), bits(word, 16, 5), bits(word, 11, 5)};
    struct memory_instruction memory;
    if (powerpc_read_memory(prefix, word, &memory))
        powerpc_lift_memory(&memory, lifted);
    else if (!prefix)
        return lift_word(lifted, word, r);
    else if (is_prefixed_add(prefix, word) && bits(prefix, 20, 1))
        emit_constant(lifted, OP_ADDRESS, r.t, code->address + prefixed_immediate(prefix, word));
    else if (is_prefixed_add(prefix, word))
        emit_add(lifted, r.t, register_or_zero(r.a), prefixed_immediate(prefix, word));
    return true;
}

static bool decode(const struct code *code, struct instruction *instruction)
{
    return decode_by_lifting(lift, code, instruction);
}

static bool print(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands)
{
    uint32_t prefix, word;
    struct instruction instruction;
    return decode(code, &instruction) && read_words(code, &prefix, &word) &&
           powerpc_print(printer, &instruction, prefix, word, mnemonic, operands);
}

#define COMMON_ABI                                                                                                     \
    .stack_pointer = 1, .results = {3, 4}, .arguments = {3, 4, 5, 6, 7, 8, 9, 10}, .argument_count = 8,                \
    .thread_bias = 0x7000, .module_bias = 0x8000

const struct instruction_set powerpc64_instructions = {
    .width = 4,
    .decode = decode,
    .print = print,
    .lift = lift,
    .timing = &powerpc_timing,
    .abi = {COMMON_ABI, .floats_skip_arguments = true, .entry_register = 12, .table_register = 2, .table_bias = 0x8000,
            .thread_register = 13, .canary_offset = -0x7010, .thread_offset_relocation = R_PPC64_TPREL64,
            .thread_module_relocation = R_PPC64_DTPMOD64, .kernel_register = 13, .kernel_struct = "paca_struct"},
};

const struct instruction_set powerpc32_instructions = {
    .width = 4,
    .decode = decode,
    .print = print,
    .lift = lift,
    .timing = &powerpc_timing,
    .abi = {COMMON_ABI, .entry_register = NO_REGISTER, .table_register = NO_REGISTER, .thread_register = 2,
            .canary_offset = -0x7008, .thread_offset_relocation = R_PPC_TPREL32,
            .thread_module_relocation = R_PPC_DTPMOD32, .kernel_register = 2, .kernel_struct = "task_struct"},
};
