// One x86-64 instruction as Zydis sees it.
#pragma once

#include "lifting.h"

#include <Zydis/Zydis.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9 };

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *memory; // the operand that `struct instruction` describes, or NULL
};

// Zydis gives the stack operand of a push or call as [rsp], though it lies below.
static inline bool is_pushed(const ZydisDecodedOperand *operand)
{
    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && operand->mem.base == ZYDIS_REGISTER_RSP &&
           (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

// Of the whole general register that it is part of, or else NO_REGISTER.
unsigned x86_64_register_number(ZydisRegister reg);
enum branch_kind x86_branch_kind(const ZydisDecodedInstruction *instruction);
bool x86_64_read_instruction(const struct code *code, struct decoded *decoded);
bool x86_64_print(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands);
// `lifted` already describes the instruction; this adds the operations.
void x86_64_lift_operations(const struct decoded *decoded, struct lifted *lifted);
