#include "timing.h"

// The register fields, by their lowest bit. Rd is also Rt, and Ra also Rt2.
enum { RD = 0, RN = 5, RA = 10, RM = 16 };

static uint64_t x(uint32_t word, unsigned field)
{
    return general_bit(bits(word, field, 5)) & ~general_bit(31);
}

static uint64_t v(uint32_t word, unsigned field)
{
    return vector_bit(bits(word, field, 5));
}

static void describe_memory(uint32_t word, const struct lifted *lifted, struct timing *timing)
{
    if (!(lifted->instruction.access_size > 0 && bits(word, 26, 1)))
        return;
    uint64_t vectors = v(word, RD);
    if (bits(word, 27, 3) == 5) // ldp, stp
        vectors |= v(word, RA);
    if (bits(word, 24, 6) == 0xc) // ld1 to ld4 and st1 to st4, of whole registers
        for (int64_t i = 1; i < lifted->instruction.access_size / (8 << bits(word, 30, 1)); i++)
            vectors |= vector_bit(bits(word, RD, 5) + i);
    if (lifted->instruction.access == ACCESS_STORE) {
        timing->reads |= vectors;
    } else {
        timing->writes |= vectors;
        timing->loads |= vectors;
    }
}

static void describe_immediate(uint32_t word, struct timing *timing)
{
    enum { ADR = 0, ADRP = 1, MOVE_WIDE = 5, EXTRACT = 7 };
    unsigned class = bits(word, 23, 3);
    if (class != ADR && class != ADRP && class != MOVE_WIDE)
        timing->reads |= x(word, RN);
    if (class == EXTRACT)
        timing->reads |= x(word, RM);
}

static void describe_register(uint32_t word, struct timing *timing)
{
    bool has_one_source = (word & 0x5fe00000) == 0x5ac00000;
    bool compares_immediate = (word & 0x1fe00800) == 0x1a400800; // ccmp, ccmn
    timing->reads |= x(word, RN);
    if (!has_one_source && !compares_immediate)
        timing->reads |= x(word, RM);
    if (bits(word, 24, 5) == 0x1b) // madd and its kin
        timing->reads |= x(word, RA);
    timing->is_slow = (word & 0x7fe0f800) == 0x1ac00800; // udiv, sdiv
}

static void describe_control(uint32_t word, struct timing *timing)
{
    if (bits(word, 25, 6) == 0x1a || bits(word, 25, 6) == 0x1b) // cbz, tbz
        timing->reads |= x(word, RD);
    bool is_hint = (word & 0xfffff01f) == 0xd503201f;
    bool is_wait = word == 0xd503205f || word == 0xd503207f; // wfe, wfi
    timing->is_idle = word == 0xd503207f;
    timing->is_slow = (bits(word, 25, 7) == 0x6a && !is_hint) || is_wait; // exceptions and system instructions
    timing->is_fence = (word & 0xfffff0df) == 0xd503309f;                 // dsb, dmb
    bool is_daifclr = (word & 0xfffff0ff) == 0xd50340ff, sets_daif = word >> 5 == 0xd51b4220 >> 5;
    bool sets_priority_mask = word >> 5 == 0xd5184600 >> 5; // ICC_PMR_EL1, in a kernel with pseudo-NMIs
    if (is_daifclr || sets_daif || sets_priority_mask)
        timing->unmasks_within = 2; // an isb often follows
}

static void describe_scalar_float(uint32_t word, struct timing *timing)
{
    enum { SCVTF = 2, UCVTF = 3, FMOV_FROM_GENERAL = 7 };
    unsigned conversion = bits(word, 16, 3);
    bool converts = !bits(word, 10, 6) || !bits(word, 21, 1);
    if (bits(word, 24, 1)) { // fmadd and its kin
        timing->reads |= v(word, RN) | v(word, RM) | v(word, RA);
    } else if (converts && (conversion == SCVTF || conversion == UCVTF || conversion == FMOV_FROM_GENERAL)) {
        timing->reads |= x(word, RN);
    } else if (converts || bits(word, 10, 5) == 0x10) { // one source
        timing->reads |= v(word, RN);
        timing->is_slow = !converts && bits(word, 15, 6) == 3;     // fsqrt
    } else if (bits(word, 10, 4) == 8 || bits(word, 10, 2) == 1) { // fcmp, fccmp
        timing->reads |= v(word, RN) | v(word, RM);
        return;
    } else if (bits(word, 10, 3) != 4) { // two sources, and not an immediate
        timing->reads |= v(word, RN) | v(word, RM);
        timing->is_slow = bits(word, 10, 6) == 6; // fdiv
    }
    if (!timing->writes)
        timing->writes = v(word, RD);
}

static void describe_vector(uint32_t word, struct timing *timing)
{
    bool is_immediate = (word & 0x9ff80400) == 0x0f000400;
    bool copies_general = (word & 0xbfe0ec00) == 0x0e000c00; // dup, ins
    // Shifts, copies and operations on one source use Rm for something else.
    bool has_two_sources = bits(word, 24, 1) || !bits(word, 21, 1) ? !bits(word, 10, 1) : bits(word, 10, 2) != 2;
    if (copies_general)
        timing->reads |= x(word, RN);
    else if (!is_immediate)
        timing->reads |= v(word, RN) | (has_two_sources ? v(word, RM) : 0);
    if (!timing->writes)
        timing->writes = v(word, RD);
}

static struct timing describe(const struct code *code)
{
    struct lifted lifted;
    if (!arm64_instructions.lift(code, &lifted))
        return (struct timing){0};
    struct timing timing = timing_of_operations(&lifted);
    uint32_t word = (uint32_t)lifted.instruction.opcode;
    if (lifted.instruction.access)
        describe_memory(word, &lifted, &timing);
    else if (bits(word, 26, 3) == 4)
        describe_immediate(word, &timing);
    else if (bits(word, 26, 3) == 5)
        describe_control(word, &timing);
    else if (bits(word, 25, 3) == 5)
        describe_register(word, &timing);
    else if (bits(word, 25, 4) == 0xf && !bits(word, 30, 1))
        describe_scalar_float(word, &timing);
    else if (bits(word, 25, 3) == 7)
        describe_vector(word, &timing);
    return timing;
}

// perf's registers lack the condition flags.
const struct timing_rules arm64_timing = {describe};
