// The loads and stores of arm64, read from the instruction word.
#pragma once

#include "lifting.h"

enum { STACK_POINTER = 31 };

// False if the word is in no group of loads and stores.
bool arm64_lift_memory(uint32_t word, struct lifted *lifted);
bool arm64_lift_scalable_memory(uint32_t word, struct lifted *lifted);
// These print only what capstone 4 does not know.
bool arm64_print_scalable_memory(uint32_t word, struct text *mnemonic, struct text *operands);
bool arm64_print(struct printer *printer, const struct instruction *instruction, struct text *mnemonic,
                 struct text *operands);

// Number 31 is the stack pointer in a base, and zero in most other places.
static inline unsigned general_register(uint32_t word, unsigned lowest_bit)
{
    unsigned number = bits(word, lowest_bit, 5);
    return number == 31 ? NO_REGISTER : number;
}

// What adr and adrp give.
static inline int64_t arm64_relative_address(uint32_t word, uint64_t address)
{
    int64_t distance = sign_extend(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
    return (int64_t)(word >> 31 ? (address & ~0xfffULL) + distance * 4096 : address + distance);
}

// What movz and movn give, and what movk inserts.
static inline int64_t arm64_wide_immediate(uint32_t word)
{
    uint64_t value = bits(word, 5, 16) << bits(word, 21, 2) * 16;
    return (int64_t)(bits(word, 29, 2) ? value : ~value);
}

// `kind` is x, w or z. With x, number 31 is sp.
const char *arm64_register_name(char kind, unsigned number);
