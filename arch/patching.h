// A kernel rewrites its code as it boots and runs, at sites that tables in its file list. An architecture reads those
// tables, and says of each site either what it certainly became, or that it is uncertain.
//
// An uncertain site keeps or gets a stand-in: one of the forms that it can take. All of them have the same effect on
// the code around it, so the dataflow follows the stand-in, but nothing may claim that it ran.
#pragma once

#include "instruction.h"

// What a recording shows of how its kernel booted.
struct boot_facts {
    bool has_moved;   // by KASLR
    bool has_one_cpu; // and no other that is offline
};

struct patcher {
    struct boot_facts facts;
    // A table, from its section or else from the symbols around it. Empty if there is none; any name may be NULL.
    struct code (*table)(struct patcher *patcher, const char *section, const char *start, const char *stop);
    // Empty unless the address is in code.
    struct code (*code_at)(struct patcher *patcher, uint64_t address);
    // Whether a function of that name, in this binary or another, starts there.
    bool (*is_function)(struct patcher *patcher, uint64_t address, const char *name);
    void (*write)(struct patcher *patcher, uint64_t address, const uint8_t *bytes, size_t size);
    void (*doubt)(struct patcher *patcher, uint64_t address, size_t size);
    // The same where one of the forms is a repeated instruction, in which an interrupt can land.
    void (*doubt_repeated)(struct patcher *patcher, uint64_t address, size_t size);
};

struct patching_rules {
    void (*patch_sites)(struct patcher *patcher);
    // For a tracer's table that only a running kernel has relocated: finds the site by its function. May be NULL.
    void (*patch_entry)(struct patcher *patcher, const struct code *function);
};

extern const struct patching_rules x86_64_patching, arm64_patching, powerpc_patching;

#define table_each_entry(at, table, entry_size)                                                                        \
    for (size_t(at) = 0; (at) + (entry_size) <= (table).bytes.size; (at) += (entry_size))

// The address that a table's field of 32 bits gives by its distance.
static inline uint64_t table_address(const struct code *table, size_t at)
{
    return table->address + at + sign_extend(load_u32(table->bytes.data + at, table->big_endian), 32);
}

// Static keys turn each of these into a jump or a nop. An entry begins with the distance to its site.
enum { JUMP_LABEL_ENTRY_SIZE = 16 };
static inline struct code jump_label_table(struct patcher *patcher)
{
    return patcher->table(patcher, "__jump_table", "__start___jump_table", "__stop___jump_table");
}

// Empty unless the kernel was built for the function tracer.
static inline struct code tracer_table(struct patcher *patcher)
{
    return patcher->table(patcher, "__mcount_loc", "__start_mcount_loc", "__stop_mcount_loc");
}
