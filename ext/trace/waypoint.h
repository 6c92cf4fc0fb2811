// The instructions that an ETM reports on. Between two of them, a program runs straight through.
#pragma once

#include "instruction.h"

enum isa { ISA_A64, ISA_A32, ISA_T32, ISA_OTHER };
// An unlinked branch is a direct one whose target was filled in when its code was loaded.
enum passage { PASSAGE_NONE, PASSAGE_CONTINUES, PASSAGE_DIRECT, PASSAGE_INDIRECT, PASSAGE_UNLINKED };
enum { WAYPOINT_WAITS = 1, WAYPOINT_BARRIERS = 2 };

struct waypoint {
    uint64_t target;
    uint8_t passage, kind; // an enum passage; an enum branch_kind
    uint8_t target_isa;
    bool is_always_taken;
};

// A straight run of instructions, up to and with the first waypoint.
struct block {
    const uint8_t *code;
    uint64_t last, next; // the addresses of the last instruction and of the one after it
    uint32_t count;
    struct waypoint waypoint; // PASSAGE_NONE if the code ended first
};

// Instructions are little-endian in every mode that Linux uses.
static inline unsigned instruction_size(const uint8_t *code, enum isa isa)
{
    return isa != ISA_T32 || code[1] >= 0xe8 ? 4 : 2;
}

// `optional` says which of the WAYPOINT_ kinds the unit reports. The count is 0 if there is no instruction.
struct block block_scan(struct bytes code, uint64_t address, enum isa isa, unsigned optional);
// Whether the instruction that ends at `end` is SVC. At least 4 bytes precede it, or 2 for T32.
bool is_system_call_before(const uint8_t *end, enum isa isa);
