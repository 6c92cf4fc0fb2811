// What the instruction sets share: starting an instruction, emitting operations, and text from capstone.
#pragma once

#include "instruction.h"

static inline struct instruction instruction_at(const struct code *code, int64_t size)
{
    return (struct instruction){.address = code->address,
                                .size = size,
                                .opcode = UNKNOWN,
                                .access_size = UNKNOWN,
                                .displacement = UNKNOWN,
                                .branch_target = UNKNOWN};
}

static inline void lift_begin(struct lifted *lifted, const struct code *code, int64_t size)
{
    lifted->instruction = instruction_at(code, size);
    lifted->flow = FLOW_CONTINUES;
    lifted->count = 0;
}

ALWAYS_INLINE bool decode_by_lifting(bool (*lift)(const struct code *, struct lifted *), const struct code *code,
                                     struct instruction *instruction)
{
    struct lifted lifted;
    bool is_valid = lift(code, &lifted);
    *instruction = lifted.instruction;
    return is_valid;
}

static inline void emit(struct lifted *lifted, enum operation_kind kind, unsigned reg, unsigned a, unsigned b,
                        int64_t scale, int64_t constant)
{
    if (lifted->count < LENGTH(lifted->operations))
        lifted->operations[lifted->count++] =
            (struct operation){.kind = kind, .reg = reg, .a = a, .b = b, .scale = scale, .constant = constant};
}

// Completes the operation that was emitted last.
static inline void emit_size(struct lifted *lifted, unsigned size, unsigned flags)
{
    lifted->operations[lifted->count - 1].size = size;
    lifted->operations[lifted->count - 1].flags = flags;
}

static inline void emit_add(struct lifted *lifted, unsigned reg, unsigned a, int64_t constant)
{
    emit(lifted, OP_SUM, reg, a, NO_REGISTER, 0, constant);
}

static inline void emit_constant(struct lifted *lifted, enum operation_kind kind, unsigned reg, uint64_t constant)
{
    emit(lifted, kind, reg, NO_REGISTER, NO_REGISTER, 0, (int64_t)constant);
}

static inline void emit_bits(struct lifted *lifted, unsigned reg, unsigned a, int shift, uint64_t mask)
{
    emit(lifted, OP_BITS, reg, a, NO_REGISTER, shift, (int64_t)mask);
}

static inline void emit_sign_extend(struct lifted *lifted, unsigned reg, unsigned a, unsigned size)
{
    emit(lifted, OP_SIGN_EXTEND, reg, a, NO_REGISTER, 0, 0);
    emit_size(lifted, size, IS_SIGNED);
}

static inline void emit_clobber(struct lifted *lifted, unsigned reg)
{
    if (reg != NO_REGISTER)
        emit_constant(lifted, OP_CLOBBER, NO_REGISTER, 1ULL << reg);
}

// Replaces the bits of `mask` with others.
static inline void emit_insert(struct lifted *lifted, unsigned reg, uint64_t mask)
{
    emit_clobber(lifted, REGISTER_SCRATCH);
    emit_bits(lifted, reg, reg, 0, ~mask);
    emit(lifted, OP_OR, reg, reg, REGISTER_SCRATCH, 0, 0);
}

static inline void emit_if_equal(struct lifted *lifted, unsigned condition_register, bool is_taken)
{
    emit(lifted, OP_IF_EQUAL, NO_REGISTER, NO_REGISTER, NO_REGISTER, condition_register, is_taken);
}

// A call or jump; `target` is UNKNOWN when it goes through the register `through`.
static inline void emit_branch(struct lifted *lifted, enum branch_kind kind, int64_t target, unsigned through)
{
    lifted->instruction.branch_kind = kind;
    lifted->instruction.branch_target = target;
    if (kind == BRANCH_CALL || through != NO_REGISTER)
        emit(lifted, kind == BRANCH_CALL ? OP_CALL : OP_JUMP, NO_REGISTER, through, NO_REGISTER, 0, 0);
    if (kind == BRANCH_JMP || kind == BRANCH_RETURN || kind == BRANCH_IRET || kind == BRANCH_SYSRET)
        lifted->flow = FLOW_ENDS;
}

// capstone's text for one instruction word, with `architecture` and `mode` as for cs_open. Numbers are rewritten as
// objdump has them: the branch target in hex, and the others in decimal if `in_decimal`.
struct capstone_request {
    int architecture, mode;
    const uint8_t *word;
    uint64_t address;
    int64_t target;
    bool in_decimal;
    const char *separator;
};
bool print_with_capstone(struct printer *printer, const struct capstone_request *request, struct text *mnemonic,
                         struct text *operands);
