#pragma once

#include "instruction.h"

// `prefix` is 0 for an instruction of one word.
bool powerpc_print(struct printer *printer, const struct instruction *instruction, uint32_t prefix, uint32_t word,
                   struct text *mnemonic, struct text *operands);
