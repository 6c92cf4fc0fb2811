// Machine code in; one decoded instruction out, and what it does in operations that every architecture shares.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

enum access { ACCESS_NONE, ACCESS_LOAD, ACCESS_STORE, ACCESS_LOAD_STORE };

enum branch_kind {
    BRANCH_NONE,
    BRANCH_CALL,
    BRANCH_RETURN,
    BRANCH_JCC,
    BRANCH_JMP,
    BRANCH_SYSCALL,
    BRANCH_SYSRET,
    BRANCH_INT,
    BRANCH_IRET,
    BRANCH_ASYNC,
    BRANCH_HW_INT,
    BRANCH_TX_ABORT,
    BRANCH_VMENTRY,
};

// The bytes from an instruction's start to the end of its section.
struct code {
    struct bytes bytes;
    uint64_t address;
    bool big_endian;
};

// A number that does not apply is UNKNOWN, and a name is NULL.
struct instruction {
    uint64_t address;
    int64_t size, opcode;
    enum access access;
    int64_t access_size, displacement;
    const char *base_register, *index_register;
    enum branch_kind branch_kind;
    int64_t branch_target;
};

// Holds the libraries' handles for one thread. A zeroed one is ready.
struct printer {
    size_t capstone;
    int architecture, mode;
};

// General registers have their DWARF numbers, which are below these.
enum {
    REGISTER_LINK = 32,
    REGISTER_COUNTER,
    REGISTER_THREAD,  // the thread pointer, where that is no general register
    REGISTER_PER_CPU, // what a kernel adds to the address of a per-CPU variable
    REGISTER_TASK,    // a kernel's current task, where that is no general register
    REGISTER_SCRATCH, // these two hold values within one instruction
    REGISTER_SCRATCH_2,
    REGISTER_COUNT,
    NO_REGISTER = REGISTER_COUNT, // reads as 0, and ignores what is written
};

// `sum` is a + b * scale + constant.
enum operation_kind {
    OP_SUM,         // reg = sum
    OP_ADDRESS,     // reg = the link-time address `constant`
    OP_MULTIPLY,    // reg = a * b
    OP_BITS,        // reg = (a shifted left by `scale`, or right if that is negative) & constant
    OP_AND,         // reg = a & b
    OP_SHIFT,       // as OP_BITS, by b times `scale`
    OP_OR,          // reg = a | b | constant
    OP_SIGN_EXTEND, // reg = the low `size` bytes of a
    OP_SELECT,      // reg = a or b
    OP_CLOBBER,     // the registers in the mask `constant` get values that the other operations cannot express
    OP_LOAD,        // reg = `size` bytes at sum
    OP_STORE,       // `size` bytes at sum = reg
    OP_COMPARE,     // a with `constant`, into the condition register `scale`
    OP_IF_EQUAL,    // the branch tests that register for equality; `constant` is 1 if it is taken when equal
    OP_CALL,        // a, or the branch target if a is NO_REGISTER
    OP_JUMP,        // to a
};

enum operation_flag {
    IS_SIGNED = 1,
    IS_FLOAT = 2,   // uses a floating-point or vector register
    IS_LINKAGE = 4, // saves or restores what the calling convention asks for
};

struct operation {
    uint8_t kind, reg, a, b, flags;
    uint16_t size;
    int64_t scale, constant;
};

enum flow {
    FLOW_CONTINUES, // with the next instruction, at least sometimes
    FLOW_ENDS,
    FLOW_TRAPS, // a kernel resumes after some traps
};

// The first load or store is the access that `instruction` describes.
struct lifted {
    struct instruction instruction;
    enum flow flow;
    unsigned count;
    struct operation operations[8];
};

// What the calling convention and the linker promise. A register that does not apply is NO_REGISTER.
struct abi {
    uint8_t stack_pointer, results[2], arguments[8], argument_count;
    uint8_t entry_frame_size;   // from the stack pointer on entry to the canonical frame address
    bool floats_skip_arguments; // a floating-point argument uses up a general register too
    uint8_t entry_register;     // holds the function's own address on entry
    uint8_t table_register;     // points `table_bias` bytes into .got
    uint32_t table_bias;

    uint8_t thread_register;
    bool thread_data_is_below; // the executable's block ends at the thread pointer
    uint32_t thread_header_size, thread_bias, module_bias;
    int32_t canary_offset; // from the thread pointer; 0 if the canary is a variable
    uint32_t thread_offset_relocation, thread_module_relocation, thread_descriptor_relocation;

    uint8_t kernel_register; // always points to a struct named `kernel_struct`
    const char *kernel_struct;
};

struct instruction_set {
    unsigned width; // of the usual instruction; 0 if it varies
    // Always sets a size of at least 1. False if the bytes are no instruction. Any thread may call it.
    bool (*decode)(const struct code *code, struct instruction *instruction);
    bool (*print)(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands);
    // As decode. Arithmetic on 32 bits is lifted as if it never overflowed.
    bool (*lift)(const struct code *code, struct lifted *lifted);
    // A kernel may branch through a register by way of a thunk. Gives that register from a function's name:
    // REGISTER_LINK if it returns, and NO_REGISTER if it is no thunk. NULL where there are none.
    unsigned (*register_of_thunk)(const char *name);
    struct abi abi;
    const struct timing_rules *timing;
};

extern const struct instruction_set powerpc64_instructions, powerpc32_instructions, arm64_instructions,
    x86_64_instructions;

void printer_close(struct printer *printer);

// NULL for none.
const char *access_name(enum access access);
const char *branch_kind_name(enum branch_kind kind);
