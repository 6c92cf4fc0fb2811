// How an x86 instruction of any mode passes control on, which is all that following a trace needs of it.
#pragma once

#include "instruction.h"

struct x86_transfer {
    unsigned size; // 0 if the bytes are no instruction
    enum branch_kind kind;
    bool is_near;   // a branch that stays in its code segment
    bool is_direct; // the instruction holds the target
    bool is_ptwrite;
    uint64_t target;
};

// `width` is the mode: 16, 32 or 64. Any thread may call it.
struct x86_transfer x86_read_transfer(struct bytes code, uint64_t address, unsigned width);
