// powerpc, 64- and 32-bit, in either byte order: branches and integer arithmetic.
#include "powerpc/memory.h"
#include "powerpc/print.h"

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

static void lift_opcode_19(struct lifted *lifted, uint32_t word, struct fields r)
{
    bool always = (r.t & ALWAYS) == ALWAYS;
    switch (bits(word, 1, 10)) {
    case 16: lift_branch(lifted, word, always, UNKNOWN, REGISTER_LINK); break;
    case 528: lift_branch(lifted, word, always, UNKNOWN, REGISTER_COUNTER); break;
    case 560: lift_branch(lifted, word, always, UNKNOWN, NO_REGISTER); break; // bctar
    case 82: emit_branch(lifted, BRANCH_SYSRET, UNKNOWN, NO_REGISTER); break;
    case 18:
    case 50:
    case 146:
    case 274: emit_branch(lifted, BRANCH_IRET, UNKNOWN, NO_REGISTER); break;
    default:
        if (bits(word, 1, 5) == 2)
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
    case 0: lift_rotate(lifted, r, count, mask_between(bound, 63, 64), 64); break;
    case 1: lift_rotate(lifted, r, count, mask_between(0, bound, 64), 64); break;
    case 2: lift_rotate(lifted, r, count, mask_between(bound, 63 - count, 64), 64); break;
    case 3: emit_insert(lifted, r.a, mask_between(bound, 63 - count, 64)); break;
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

// The remaining instructions of opcode 31 that write a general register.
static void lift_opaque(struct lifted *lifted, unsigned extended, struct fields r)
{
    // Logic, shifts, counts and moves from vector registers.
    static const uint16_t write_a[] = {26,  51,  58,  59,  60,  115, 122, 124, 154, 155, 156, 186, 187, 188, 219, 220,
                                       252, 282, 284, 307, 314, 316, 378, 412, 476, 506, 508, 538, 570, 571, 792, 794};
    // Moves from special registers, remainders and conditions.
    static const uint16_t write_t[] = {19, 74, 83, 128, 170, 265, 267, 371, 384, 416, 448, 480, 755, 777, 779};
    // Arithmetic, where the top bit asks for overflow.
    static const uint16_t arithmetic[] = {8,   9,   10,  11,  40,  73,  75,  104, 136, 138, 200, 202, 232,
                                          233, 234, 235, 266, 393, 395, 425, 427, 457, 459, 489, 491};
    if (is_among(extended, write_a, LENGTH(write_a)))
        emit_clobber(lifted, r.a);
    else if (is_among(extended, write_t, LENGTH(write_t)) || is_among(extended % 512, arithmetic, LENGTH(arithmetic)))
        emit_clobber(lifted, r.t);
}

static void lift_opcode_31(struct lifted *lifted, uint32_t word, struct fields r)
{
    unsigned extended = bits(word, 1, 10), long_count = r.b + 16 * (word & 2), spr = r.a | r.b << 5;
    unsigned special = spr == LINK_SPR ? REGISTER_LINK : spr == COUNTER_SPR ? REGISTER_COUNTER : NO_REGISTER;
    switch (extended % 32 == 15 ? 15 : extended) {
    case 4: lifted->flow = r.t == TRAP_ALWAYS ? FLOW_TRAPS : FLOW_CONTINUES; break;
    case 15: emit(lifted, OP_SELECT, r.t, register_or_zero(r.a), r.b, 0, 0); break;
    case 266: emit(lifted, OP_SUM, r.t, r.a, r.b, 1, 0); break;
    case 40: emit(lifted, OP_SUM, r.t, r.b, r.a, -1, 0); break;
    case 104: emit(lifted, OP_SUM, r.t, NO_REGISTER, r.a, -1, 0); break;
    case 233:
    case 235: emit(lifted, OP_MULTIPLY, r.t, r.a, r.b, 0, 0); break;
    case 444: emit(lifted, r.t == r.b ? OP_SUM : OP_OR, r.a, r.t, r.t == r.b ? NO_REGISTER : r.b, 0, 0); break;
    case 28: emit(lifted, OP_AND, r.a, r.t, r.b, 0, 0); break;
    case 24:
    case 536: emit(lifted, OP_SHIFT, r.a, r.t, r.b, extended == 24 ? 1 : -1, UINT32_MAX); break;
    case 27:
    case 539: emit(lifted, OP_SHIFT, r.a, r.t, r.b, extended == 27 ? 1 : -1, -1); break;
    case 824: emit_bits(lifted, r.a, r.t, -(int)r.b, low_bits(32 - r.b)); break;
    case 826:
    case 827: emit_bits(lifted, r.a, r.t, -(int)long_count, low_bits(64 - long_count)); break;
    case 890:
    case 891: emit_bits(lifted, r.a, r.t, (int)long_count, ~low_bits(long_count)); break;
    case 954: emit_sign_extend(lifted, r.a, r.t, 1); break;
    case 922: emit_sign_extend(lifted, r.a, r.t, 2); break;
    case 986: emit_sign_extend(lifted, r.a, r.t, 4); break;
    case 467: emit_add(lifted, special, r.t, 0); break;
    case 339:
        if (special == NO_REGISTER)
            emit_clobber(lifted, r.t);
        else
            emit_add(lifted, r.t, special, 0);
        break;
    default: lift_opaque(lifted, extended, r);
    }
}

static void lift_opcode_4(struct lifted *lifted, uint32_t word, struct fields r)
{
    // Extractions and counts from vector registers.
    static const uint16_t write_t[] = {1538, 1549, 1613, 1677, 1805, 1869, 1933};
    unsigned short_extended = word & 63, extended = word & 2047;
    bool writes_vector = extended == 1538 && r.a > 1;
    bool extracts_mask = extended == 1602 && ((r.a >= 8 && r.a <= 12) || r.a >= 24);
    if (short_extended == 51) {
        emit(lifted, OP_MULTIPLY, REGISTER_SCRATCH, r.a, r.b, 0, 0);
        emit(lifted, OP_SUM, r.t, bits(word, 6, 5), REGISTER_SCRATCH, 1, 0);
    } else if (short_extended == 48 || short_extended == 49 || extracts_mask ||
               (is_among(extended, write_t, LENGTH(write_t)) && !writes_vector)) {
        emit_clobber(lifted, r.t);
    }
}

static bool lift_word(struct lifted *lifted, uint32_t word, struct fields r)
{
    int64_t immediate = sign_extend(word, 16), low = word & 0xffff;
    uint64_t mask = mask_between(bits(word, 6, 5), bits(word, 1, 5), 32);
    switch (word >> 26) {
    case 0: lifted->flow = FLOW_ENDS; return false;
    case 2:
    case 3: lifted->flow = r.t == TRAP_ALWAYS ? FLOW_TRAPS : FLOW_CONTINUES; break;
    case 4: lift_opcode_4(lifted, word, r); break;
    case 7: emit(lifted, OP_SUM, r.t, NO_REGISTER, r.a, immediate, 0); break;
    case 8: emit(lifted, OP_SUM, r.t, NO_REGISTER, r.a, -1, immediate); break;
    case 10:
    case 11:
        if (word >> 26 == 10 || !low) // a table's bound is unsigned
            emit(lifted, OP_COMPARE, NO_REGISTER, r.a, NO_REGISTER, r.t >> 2, low);
        break;
    case 12:
    case 13: emit_add(lifted, r.t, r.a, immediate); break;
    case 14: emit_add(lifted, r.t, register_or_zero(r.a), immediate); break;
    case 15: emit_add(lifted, r.t, register_or_zero(r.a), immediate * 65536); break;
    case 16:
        if ((r.t & ALWAYS) == IGNORES_COUNTER && r.a % 4 == EQUAL_BIT)
            emit_if_equal(lifted, r.a >> 2, r.t & IF_TRUE);
        lift_branch(lifted, word, (r.t & ALWAYS) == ALWAYS, direct_target(lifted, word, 16), NO_REGISTER);
        break;
    case 17:
        lifted->instruction.branch_kind = BRANCH_SYSCALL;
        emit_clobber(lifted, 3);
        break;
    case 18: lift_branch(lifted, word, true, direct_target(lifted, word, 26), NO_REGISTER); break;
    case 19: lift_opcode_19(lifted, word, r); break;
    case 20: emit_insert(lifted, r.a, mask); break;
    case 21: lift_rotate(lifted, r, r.b, mask, 32); break;
    case 24:
        if (low || r.a != r.t) // not a nop
            emit(lifted, OP_OR, r.a, r.t, NO_REGISTER, 0, low);
        break;
    case 25: emit(lifted, OP_OR, r.a, r.t, NO_REGISTER, 0, low << 16); break;
    case 23:
    case 26:
    case 27: emit_clobber(lifted, r.a); break;
    case 28: emit_bits(lifted, r.a, r.t, 0, low); break;
    case 29: emit_bits(lifted, r.a, r.t, 0, low << 16); break;
    case 30: lift_rotate_64(lifted, word, r); break;
    case 31: lift_opcode_31(lifted, word, r); break;
    default: break;
    }
    return true;
}

static bool read_words(const struct code *code, uint32_t *prefix, uint32_t *word)
{
    struct cursor cursor = cursor_over(code->bytes, code->big_endian);
    *prefix = 0;
    *word = cursor_u32(&cursor);
    if (*word >> 26 == 1) {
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
    .abi = {COMMON_ABI, .floats_skip_arguments = true, .entry_register = 12, .table_register = 2, .table_bias = 0x8000,
            .thread_register = 13, .canary_offset = -0x7010, .thread_offset_relocation = R_PPC64_TPREL64,
            .thread_module_relocation = R_PPC64_DTPMOD64, .kernel_register = 13, .kernel_struct = "paca_struct"},
};

const struct instruction_set powerpc32_instructions = {
    .width = 4,
    .decode = decode,
    .print = print,
    .lift = lift,
    .abi = {COMMON_ABI, .entry_register = NO_REGISTER, .table_register = NO_REGISTER, .thread_register = 2,
            .canary_offset = -0x7008, .thread_offset_relocation = R_PPC_TPREL32,
            .thread_module_relocation = R_PPC_DTPMOD32, .kernel_register = 2, .kernel_struct = "task_struct"},
};
