// Waypoints are the instructions that a trace unit reports on: branches, and a few others.
// Between two of them, a program runs straight through.
#pragma once

#include "trace/step.h"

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
struct straight_run {
    const uint8_t *code;
    instruction_sizer *instruction_size;
    uint64_t last, next; // the addresses of the last instruction and of the one after it
    uint32_t count;
    struct waypoint waypoint; // PASSAGE_NONE if the code ended first
};

// `optional` says which of the WAYPOINT_ kinds the unit reports. The count is 0 if there is no instruction.
struct straight_run straight_run_scan(struct bytes code, uint64_t address, enum isa isa, unsigned optional);
// The size of the instruction that makes a system call, and whether `code` starts with one.
unsigned system_call_size(enum isa isa);
bool is_system_call(struct bytes code, enum isa isa);
