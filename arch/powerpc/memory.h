// The loads and stores of powerpc, read from the instruction word.
#pragma once

#include "lifting.h"
#include "powerpc/opcodes.h"

enum register_file { GENERAL, FLOATING, VECTOR_FILE, VECTOR_SCALAR, NO_FILE };

enum form_flag {
    UPDATES = 1,
    EXTENDS_SIGN = 2,
    IS_OPAQUE = 4,    // the register does not end up equal to the memory, or the other way round
    IS_PAIR = 8,      // of registers
    IS_MULTIPLE = 16, // every register from the first on
    NO_INDEX = 32,    // the third operand is a length or a function code
    THIRD_IS_NUMBER = 64,
    HAS_HINT = 128,
};

struct memory_form {
    const char *mnemonic;
    uint8_t access, size, file, flags; // the size is 0 if it varies
};

struct memory_instruction {
    const struct memory_form *form;
    unsigned reg, base, third; // base is 0 for none
    int64_t displacement;
    bool is_indexed, is_prefixed, is_relative;
};

// `prefix` is 0 for an instruction of one word.
bool powerpc_read_memory(uint32_t prefix, uint32_t word, struct memory_instruction *memory);
void powerpc_lift_memory(const struct memory_instruction *memory, struct lifted *lifted);
void powerpc_print_memory(const struct memory_instruction *memory, uint32_t word, struct text *mnemonic,
                          struct text *operands);

static inline int64_t prefixed_immediate(uint32_t prefix, uint32_t word)
{
    return sign_extend(bits(prefix, 0, 18) << 16 | bits(word, 0, 16), 34);
}

// In an address, r0 stands for the number 0.
static inline unsigned register_or_zero(unsigned number)
{
    return number ? number : NO_REGISTER;
}

static inline bool is_prefixed_add(uint32_t prefix, uint32_t word)
{
    return bits(prefix, 23, 3) == PREFIX_MLS && primary_opcode(word) == PRIMARY_ADDI;
}

static inline int64_t addpcis_immediate(uint32_t word)
{
    return sign_extend((word & 0xffc1) | bits(word, 16, 5) << 1, 16);
}
