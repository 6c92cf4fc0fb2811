// Machine code in; one decoded instruction out.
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
    BRANCH_VMEXIT,
};

// The bytes from an instruction's start to the end of its section.
struct code {
    struct bytes bytes;
    uint64_t address;
    bool big_endian, is_thumb;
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
};

struct instruction_set {
    unsigned width; // of the usual instruction; 0 if it varies
    // Always sets a size of at least 1. False if the bytes are no instruction. Any thread may call it.
    bool (*decode)(const struct code *code, struct instruction *instruction);
    bool (*print)(struct printer *printer, const struct code *code, struct text *mnemonic, struct text *operands);
};

void printer_close(struct printer *printer);

// NULL for none.
const char *access_name(enum access access);
const char *branch_kind_name(enum branch_kind kind);
