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

// `kind` is x, w or z. With x, number 31 is sp.
const char *arm64_register_name(char kind, unsigned number);
