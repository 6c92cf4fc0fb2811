#include "timing.h"

enum { PERF_CONDITION_REGISTER = 38 };

// The register fields, by their lowest bit.
enum { RT = 21, RA = 16, RB = 11, RC = 6 };

enum primary_opcode {
    PRIMARY_VECTOR = 4,
    PRIMARY_CMPLI = 10,
    PRIMARY_CMPI = 11,
    PRIMARY_BC = 16,
    PRIMARY_SC = 17,
    PRIMARY_BRANCH_REGISTER = 19,
    PRIMARY_EXTENDED = 31,
    PRIMARY_FLOAT_SINGLE = 59,
    PRIMARY_VSX = 60,
    PRIMARY_FLOAT_DOUBLE = 63,
};

enum extended_opcode {
    EXTENDED_CMP = 0,
    EXTENDED_CMPL = 32,
    EXTENDED_WRTEE = 131,
    EXTENDED_MTMSR = 146,
    EXTENDED_WRTEEI = 163,
    EXTENDED_MTMSRD = 178,
    EXTENDED_MTVSRD = 179,
    EXTENDED_MTVSRWA = 211,
    EXTENDED_MTVSRWZ = 243,
    EXTENDED_MFVSRD = 51,
    EXTENDED_MFVSRWZ = 115,
    EXTENDED_MFSPR = 339,
    EXTENDED_DIVDU = 457,
    EXTENDED_DIVWU = 459,
    EXTENDED_DIVD = 489,
    EXTENDED_DIVW = 491,
    EXTENDED_SYNC = 598,
};

static uint64_t r(uint32_t word, unsigned field)
{
    return general_bit(bits(word, field, 5));
}

static uint64_t f(uint32_t word, unsigned field)
{
    return vector_bit(bits(word, field, 5));
}

static void describe_memory(uint32_t word, const struct lifted *lifted, struct timing *timing)
{
    bool is_float = false;
    for (unsigned i = 0; i < lifted->count; i++)
        is_float |= lifted->operations[i].flags & IS_FLOAT;
    uint64_t data = is_float ? f(word, RT) : r(word, RT);
    if (lifted->instruction.access == ACCESS_STORE) {
        timing->reads |= data;
    } else {
        timing->writes |= data;
        timing->loads |= data;
    }
}

// Arithmetic is RT = RA op RB, and logic RA = RT op RB. Only the extended opcodes have an RB.
static void add_sources(uint32_t word, struct timing *timing)
{
    timing->reads |= timing->writes == r(word, RT) ? r(word, RA) : r(word, RT);
    if (word >> 26 == PRIMARY_EXTENDED)
        timing->reads |= r(word, RB);
}

static void describe_extended(uint32_t word, bool is_opaque, struct timing *timing)
{
    switch (bits(word, 1, 10)) {
    case EXTENDED_CMP:
    case EXTENDED_CMPL: timing->reads |= r(word, RA) | r(word, RB); return;
    case EXTENDED_WRTEE:
    case EXTENDED_WRTEEI:
    case EXTENDED_MTMSR:
    case EXTENDED_MTMSRD:
        timing->is_slow = true;
        timing->unmasks_within = 1;
        return;
    case EXTENDED_MTVSRD:
    case EXTENDED_MTVSRWA:
    case EXTENDED_MTVSRWZ:
        timing->reads |= r(word, RA);
        timing->writes |= f(word, RT);
        return;
    case EXTENDED_MFVSRD:
    case EXTENDED_MFVSRWZ: timing->reads |= f(word, RT); return;
    case EXTENDED_MFSPR: return;
    case EXTENDED_SYNC: timing->is_slow = timing->is_fence = true; return;
    case EXTENDED_DIVDU:
    case EXTENDED_DIVWU:
    case EXTENDED_DIVD:
    case EXTENDED_DIVW: timing->is_slow = true; break;
    default: break;
    }
    if (is_opaque)
        add_sources(word, timing);
}

static void describe_float(uint32_t word, struct timing *timing)
{
    enum { FIRST_ARITHMETIC = 16, FDIV = 18, FSQRT = 22, FSEL = 23, FMUL = 25, FIRST_MULTIPLY_ADD = 28 };
    unsigned operation = bits(word, 1, 5);
    bool is_comparison = word >> 26 == PRIMARY_FLOAT_DOUBLE && !operation && bits(word, 6, 5) < 2;
    bool has_one_source = operation < FIRST_ARITHMETIC ? !is_comparison && !bits(word, RA, 5) : operation == FSQRT;
    if (!has_one_source)
        timing->reads |= f(word, RA);
    if (operation != FMUL)
        timing->reads |= f(word, RB);
    if (operation == FMUL || operation == FSEL || operation >= FIRST_MULTIPLY_ADD)
        timing->reads |= f(word, RC);
    if (!is_comparison)
        timing->writes |= f(word, RT);
    timing->is_slow = operation == FDIV || operation == FSQRT;
}

static struct timing describe(const struct code *code)
{
    struct lifted lifted;
    if (!powerpc64_instructions.lift(code, &lifted))
        return (struct timing){0};
    struct timing timing = timing_of_operations(&lifted);
    uint32_t word = load_u32(code->bytes.data + lifted.instruction.size - 4, code->big_endian); // after any prefix
    if (lifted.instruction.access) {
        describe_memory(word, &lifted, &timing);
        return timing;
    }
    bool is_opaque = lifted.count && lifted.operations[0].kind == OP_CLOBBER;
    switch (word >> 26) {
    case PRIMARY_CMPLI:
    case PRIMARY_CMPI: timing.reads |= r(word, RA); break;
    case PRIMARY_SC: timing.is_slow = true; break;
    case PRIMARY_EXTENDED: describe_extended(word, is_opaque, &timing); break;
    case PRIMARY_FLOAT_SINGLE:
    case PRIMARY_FLOAT_DOUBLE: describe_float(word, &timing); break;
    case PRIMARY_VECTOR:
    case PRIMARY_VSX:
        timing.reads |= f(word, RA) | f(word, RB);
        if (!timing.writes)
            timing.writes = f(word, RT);
        break;
    default:
        if (is_opaque)
            add_sources(word, &timing);
    }
    return timing;
}

static enum branch_outcome outcome(const struct code *code, uint64_t flags)
{
    enum { IGNORES_CONDITION = 16, IF_SET = 8, IGNORES_COUNTER = 4 };
    struct cursor cursor = cursor_over(code->bytes, code->big_endian);
    uint32_t word = cursor_u32(&cursor);
    unsigned options = bits(word, RT, 5), condition_bit = bits(word, RA, 5);
    bool is_branch = word >> 26 == PRIMARY_BC || word >> 26 == PRIMARY_BRANCH_REGISTER;
    if (!is_branch || (options & IGNORES_CONDITION) || !(options & IGNORES_COUNTER))
        return OUTCOME_UNKNOWN;
    return outcome_of(bits(flags, 31 - condition_bit, 1) == !!(options & IF_SET));
}

const struct timing_rules powerpc_timing = {describe, outcome, PERF_CONDITION_REGISTER, UINT32_MAX};
