// Waypoints are the instructions that a trace unit reports on: branches, and a few others.
// Between two of them, a program runs straight through.
#pragma once

#include "trace/step.h"

enum isa { ISA_A64, ISA_A32, ISA_T32, ISA_OTHER, ISA_X86_16, ISA_X86_32, ISA_X86_64 };
// An unlinked branch is a direct one whose target was filled in when its code was loaded.
enum passage { PASSAGE_NONE, PASSAGE_CONTINUES, PASSAGE_DIRECT, PASSAGE_INDIRECT, PASSAGE_UNLINKED };
enum { LONGEST_BLOCK = 1 << 16 };
enum { WAYPOINT_WAITS = 1, WAYPOINT_BARRIERS = 2 };

struct waypoint {
    uint64_t target;
    uint8_t passage, kind; // an enum passage; an enum branch_kind
    uint8_t target_isa;
    bool is_always_taken;

    // For x86, whose trace tells only what the code leaves open.
    bool is_silent;    // the trace says nothing of it
    bool pushes, pops; // the unit's return stack
    bool writes_value; // into the trace
    bool switches_thread;
};

// A straight run of instructions, up to and with the first waypoint.
struct straight_run {
    const uint8_t *code;
    instruction_sizer *instruction_size;
    uint64_t last, next; // the addresses of the last instruction and of the one after it
    uint32_t count;
    struct waypoint waypoint; // PASSAGE_NONE if the code ended first
};

// `optional` says which of the WAYPOINT_ kinds the unit reports. The count is 0 if there is no instruction.
struct straight_run straight_run_scan(struct bytes code, uint64_t address, enum isa isa, unsigned optional);
// The same for x86, in waypoint_x86.c.
struct straight_run straight_run_scan_x86(struct bytes code, uint64_t address, enum isa isa);

static inline bool isa_is_x86(enum isa isa)
{
    return isa >= ISA_X86_16;
}

// On Arm, the size of the instruction that makes a system call, and whether `code` starts with one.
unsigned system_call_size(enum isa isa);
bool is_system_call(struct bytes code, enum isa isa);
