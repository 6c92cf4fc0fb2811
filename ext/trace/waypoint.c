#include "trace/waypoint.h"

enum { ALWAYS = 14 };

// An encoding whose kind of waypoint does not depend on its operands. The first match counts.
struct encoding {
    uint32_t mask, value;
    uint8_t passage, kind, needs;
};

#define INDIRECT(mask, value, kind)                                                                                    \
    {                                                                                                                  \
        mask, value, PASSAGE_INDIRECT, BRANCH_##kind, 0                                                                \
    }
#define CONTINUES(mask, value, needs)                                                                                  \
    {                                                                                                                  \
        mask, value, PASSAGE_CONTINUES, BRANCH_NONE, needs                                                             \
    }
#define ORDINARY(mask, value)                                                                                          \
    {                                                                                                                  \
        mask, value, PASSAGE_NONE, BRANCH_NONE, 0                                                                      \
    }

// The waypoints of A64 that arch/arm64 does not know as branches.
static const struct encoding a64_encodings[] = {
    CONTINUES(0xfffff0ff, 0xd50330df, 0),              // isb
    CONTINUES(0xffffffe0, 0xd5233060, 0),              // tstart
    CONTINUES(0xffffffdf, 0xd503205f, WAYPOINT_WAITS), // wfe, wfi
    CONTINUES(0xffffffc0, 0xd5031000, WAYPOINT_WAITS), // wfet, wfit
    {0},
};

static const struct encoding a32_encodings[] = {
    INDIRECT(0xfe500000, 0xf8100000, IRET),               // rfe
    CONTINUES(0xfffffff0, 0xf57ff060, 0),                 // isb
    CONTINUES(0xffffffe0, 0xf57ff040, WAYPOINT_BARRIERS), // dsb, dmb
    ORDINARY(0xf0000000, 0xf0000000),                     // the other unconditional instructions
    CONTINUES(0x0fff0fff, 0x0e070f95, 0),                 // isb, dsb and dmb as writes to CP15
    CONTINUES(0x0fff0fdf, 0x0e070f9a, WAYPOINT_BARRIERS), //
    CONTINUES(0x0ffffffe, 0x0320f002, WAYPOINT_WAITS),    // wfe, wfi
    INDIRECT(0x0fffffff, 0x012fff1e, RETURN),             // bx lr
    INDIRECT(0x0ffffff0, 0x012fff30, CALL),               // blx
    INDIRECT(0x0ffffff0, 0x012fff10, JMP),                // bx
    INDIRECT(0x0ffffff0, 0x012fff20, JMP),                // bxj
    INDIRECT(0x0fffffff, 0x0160006e, IRET),               // eret
    INDIRECT(0x0e508000, 0x08508000, IRET),               // ldm {pc}^
    INDIRECT(0x0e1f8000, 0x081d8000, RETURN),             // ldm sp, {pc}
    INDIRECT(0x0e10a000, 0x0810a000, RETURN),             // ldm fp, {sp, pc}
    INDIRECT(0x0e108000, 0x08108000, JMP),                // ldm {pc}
    INDIRECT(0x0ffff000, 0x049df000, RETURN),             // ldr pc, [sp], #n
    ORDINARY(0x0e000010, 0x06000010),                     // media instructions
    INDIRECT(0x0c50f000, 0x0410f000, JMP),                // ldr pc
    ORDINARY(0x0d800000, 0x01000000),                     // comparisons, msr, hints
    ORDINARY(0x0e000090, 0x00000090),                     // multiplies, exclusives, other loads and stores
    INDIRECT(0x0fffffff, 0x01a0f00e, RETURN),             // mov pc, lr
    INDIRECT(0x0c10f000, 0x0010f000, IRET),               // subs pc, movs pc
    INDIRECT(0x0c00f000, 0x0000f000, JMP),                // other arithmetic on pc
    {0},
};

// The first halfword is the upper one.
static const struct encoding t32_encodings[] = {
    INDIRECT(0xffff0000, 0x47700000, RETURN),             // bx lr
    INDIRECT(0xff800000, 0x47800000, CALL),               // blx
    INDIRECT(0xff800000, 0x47000000, JMP),                // bx
    INDIRECT(0xff000000, 0xbd000000, RETURN),             // pop {pc}
    INDIRECT(0xffff0000, 0x46f70000, RETURN),             // mov pc, lr
    INDIRECT(0xfd870000, 0x44870000, JMP),                // add pc, mov pc
    INDIRECT(0xfff0d000, 0xf3c08000, JMP),                // bxj
    INDIRECT(0xfff0d000, 0xf3d08000, IRET),               // subs pc, eret
    INDIRECT(0xfff0ffe0, 0xe8d0f000, JMP),                // tbb, tbh
    INDIRECT(0xffd00000, 0xe8100000, IRET),               // rfedb
    INDIRECT(0xffd00000, 0xe9900000, IRET),               // rfeia
    INDIRECT(0xffff8000, 0xe8bd8000, RETURN),             // pop.w {pc}
    INDIRECT(0xfe508000, 0xe8108000, JMP),                // ldm {pc}
    INDIRECT(0xffffff00, 0xf85dfb00, RETURN),             // ldr pc, [sp], #n
    INDIRECT(0xff70f000, 0xf850f000, JMP),                // ldr pc
    CONTINUES(0xfffffff0, 0xf3bf8f60, 0),                 // isb
    CONTINUES(0xffffffe0, 0xf3bf8f40, WAYPOINT_BARRIERS), // dsb, dmb
    CONTINUES(0xffff0fff, 0xee070f95, 0),                 // the same as writes to CP15
    CONTINUES(0xffff0fdf, 0xee070f9a, WAYPOINT_BARRIERS), //
    CONTINUES(0xffef0000, 0xbf200000, WAYPOINT_WAITS),    // wfe, wfi
    CONTINUES(0xfffffffe, 0xf3af8002, WAYPOINT_WAITS),    //
    {0},
};

static struct waypoint look_up(const struct encoding *encoding, uint32_t word, unsigned optional)
{
    while ((word & encoding->mask) != encoding->value)
        encoding++;
    if (encoding->needs & ~optional)
        return (struct waypoint){0};
    return (struct waypoint){.passage = encoding->passage, .kind = encoding->kind};
}

// A direct branch, with a signed offset of `width` bits.
static struct waypoint direct(enum branch_kind kind, uint64_t base, uint64_t offset, unsigned width, enum isa isa)
{
    uint64_t target = base + (uint64_t)sign_extend(offset, width);
    return (struct waypoint){isa == ISA_A64 ? target : (uint32_t)target, PASSAGE_DIRECT, kind, isa, false};
}

static struct instruction a64_instruction(const uint8_t *bytes, uint64_t address)
{
    struct instruction instruction;
    arm64_instructions.decode(&(struct code){{bytes, 4}, address}, &instruction);
    return instruction;
}

static struct waypoint a64_waypoint(const uint8_t *bytes, uint64_t address, unsigned optional)
{
    struct instruction instruction = a64_instruction(bytes, address);
    uint32_t word = (uint32_t)instruction.opcode;
    struct waypoint waypoint;
    if (instruction.branch_target != UNKNOWN)
        waypoint = (struct waypoint){instruction.branch_target, PASSAGE_DIRECT, instruction.branch_kind, ISA_A64};
    else if (instruction.branch_kind && instruction.branch_kind != BRANCH_SYSCALL) // which is traced as an exception
        waypoint = (struct waypoint){.passage = PASSAGE_INDIRECT, .kind = instruction.branch_kind};
    else
        waypoint = look_up(a64_encodings, word, optional);
    waypoint.is_always_taken = waypoint.passage >= PASSAGE_DIRECT && waypoint.kind != BRANCH_JCC;
    return waypoint;
}

static struct waypoint a32_waypoint(uint32_t word, uint64_t address, unsigned optional)
{
    unsigned condition = word >> 28, link = bits(word, 24, 1);
    if (bits(word, 25, 3) != 5)
        return look_up(a32_encodings, word, optional);
    if (condition > ALWAYS) // blx
        return direct(BRANCH_CALL, address + 8, word << 2 | link << 1, 26, ISA_T32);
    return direct(link                  ? BRANCH_CALL
                  : condition == ALWAYS ? BRANCH_JMP
                                        : BRANCH_JCC,
                  address + 8, word << 2, 26, ISA_A32);
}

static struct waypoint t32_waypoint(uint32_t word, uint64_t address, unsigned optional, bool is_in_it_block)
{
    uint64_t pc = address + 4, sign = bits(word, 26, 1), j1 = bits(word, 13, 1), j2 = bits(word, 11, 1);
    uint64_t low = bits(word, 0, 11) << 1;
    uint64_t far = sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 | bits(word, 16, 10) << 12 | low;
    enum branch_kind jump = is_in_it_block ? BRANCH_JCC : BRANCH_JMP;
    if (word >> 28 == 0xd && bits(word, 24, 4) < ALWAYS)
        return direct(BRANCH_JCC, pc, word >> 16 << 1, 9, ISA_T32);
    if (word >> 27 == 0x1c)
        return direct(jump, pc, word >> 16 << 1, 12, ISA_T32);
    if ((word & 0xf5000000) == 0xb1000000) // cbz
        return direct(BRANCH_JCC, pc, bits(word, 25, 1) << 6 | bits(word, 19, 5) << 1, 8, ISA_T32);
    if ((word & 0xf800d000) == 0xf0008000 && bits(word, 22, 4) < ALWAYS)
        return direct(BRANCH_JCC, pc, sign << 20 | j2 << 19 | j1 << 18 | bits(word, 16, 6) << 12 | low, 21, ISA_T32);
    if ((word & 0xf8009000) == 0xf0009000)
        return direct(bits(word, 14, 1) ? BRANCH_CALL : jump, pc, far, 25, ISA_T32);
    if ((word & 0xf800d001) == 0xf000c000) // blx
        return direct(BRANCH_CALL, pc & ~3ULL, far, 25, ISA_A32);
    return look_up(t32_encodings, word, optional);
}

static unsigned word_size(struct bytes code)
{
    (void)code;
    return 4;
}

static unsigned t32_size(struct bytes code)
{
    return code.data[1] >= 0xe8 ? 4 : 2;
}

// Instructions are little-endian in every mode that Linux uses.
struct straight_run straight_run_scan(struct bytes code, uint64_t address, enum isa isa, unsigned optional)
{
    if (isa_is_x86(isa))
        return straight_run_scan_x86(code, address, isa);
    struct straight_run block = {code.data, isa == ISA_T32 ? t32_size : word_size, .next = address};
    unsigned it_left = 0;
    for (size_t at = 0; isa != ISA_OTHER && at + 2 <= code.size && block.count < LONGEST_BLOCK;) {
        const uint8_t *bytes = code.data + at;
        unsigned size = block.instruction_size((struct bytes){bytes, code.size - at});
        if (size > code.size - at)
            break;
        if (isa == ISA_T32) {
            uint32_t word = (uint32_t)load_u16(bytes, false) << 16 | (size == 4 ? load_u16(bytes + 2, false) : 0);
            block.waypoint = t32_waypoint(word, block.next, optional, it_left);
            bool is_it = word >> 24 == 0xbf && bits(word, 16, 4);
            it_left = is_it ? 4U - __builtin_ctz(word >> 16) : it_left - (it_left > 0);
        } else if (isa == ISA_A32) {
            block.waypoint = a32_waypoint(load_u32(bytes, false), block.next, optional);
        } else {
            block.waypoint = a64_waypoint(bytes, block.next, optional);
        }
        block.last = block.next;
        block.next += size;
        block.count++;
        at += size;
        if (block.waypoint.passage != PASSAGE_NONE)
            break;
    }
    return block;
}

unsigned system_call_size(enum isa isa)
{
    return isa == ISA_T32 ? 2 : 4;
}

bool is_system_call(struct bytes code, enum isa isa)
{
    if (code.size < system_call_size(isa))
        return false;
    if (isa == ISA_T32)
        return code.data[1] == 0xdf;
    if (isa == ISA_A32)
        return bits(code.data[3], 0, 4) == 15;
    return a64_instruction(code.data, 0).branch_kind == BRANCH_SYSCALL;
}
