// How functions link their frames, which lets a stack be followed without unwind tables.
//
// A register points at a record whose first word is the address of the caller's record. On x86 and arm64 that register
// is the frame pointer, which code is free not to keep, and the next word is the function's return address. On powerpc
// it is the stack pointer itself, and a function keeps its return address in its caller's record.
#pragma once

#include "arch.h"

struct frame_chain {
    uint16_t elf_machine;
    uint8_t record_register; // by DWARF number
    uint8_t return_word;     // which word of a record holds a return address
    bool is_back_chain;      // as on powerpc
    bool record_ends_frame;  // so the caller's stack pointer is the address after it
};

// Whether some of this code adds a record to a back chain, as a function may do before it saves the link register.
bool extends_back_chain(struct bytes code, bool big_endian);

// NULL if the architecture has no one convention.
const struct frame_chain *frame_chain_of(const struct arch *arch);
