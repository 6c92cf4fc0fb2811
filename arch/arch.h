// What differs between architectures. To port: fill one `struct arch` in a folder of its own, list it in arch.c, and
// give it an instruction set (instruction.h).
#pragma once

#include "base/cursor.h"

struct instruction_set;
struct patching_rules;

// One relocation of an object file, with its symbol resolved.
struct relocation {
    uint32_t type;
    uint64_t place, target; // the addresses of the bytes to change, and of the symbol plus the addend
    uint64_t table_base;    // the TOC pointer, where there is one
    uint8_t *bytes;
    size_t room;
    bool big_endian;
};

// One kind of PMU, and how to record with it. A command is NULL for what it cannot do.
struct sampler {
    const char *pmu;        // how its name starts
    const char *processors; // how their description or id starts: prefixes, each followed by a space; NULL for any
    const char *precise_command, *memory_command;
    bool needs_precise_events;
    uint64_t marked_event_bit; // in the code of a raw event whose samples are exact, though the kernel does not say so
};

struct arch {
    const char *name;
    const char *machines;                      // what uname calls it: prefixes, each followed by a space
    uint16_t elf_machine, sibling_elf_machine; // the sibling is its 32-bit or 64-bit counterpart
    uint16_t address_size, cacheline_size;
    const struct instruction_set *instructions; // NULL if its code is not decoded

    bool has_function_descriptors; // a function's symbol may point into .opd
    bool has_local_entries;        // a function's symbol may give a second entry, in st_other
    bool has_thumb_bit;            // in a function's symbol
    bool third_weight_is_pipeline_latency;
    const struct sampler *samplers; // the first that fits a machine counts; the list ends with one of no `pmu`

    // Registers: perf's names in perf's order, and perf's number for each DWARF number (-1 for none).
    const char *register_names;
    const int8_t *perf_registers;
    uint8_t dwarf_register_count, perf_ip;
    int8_t dwarf_stack_pointer, dwarf_link_register; // -1 for none
    uint64_t return_address_mask;                    // clears authentication bits; 0 if none
    bool callchain_holds_link_register;              // as its second entry, even when stale

    // Finds the table slot that a PLT entry jumps through, and returns the bytes read; 0 if no entry starts there.
    // It is tried every `plt_step` bytes. Without it, entries are that long and in the order of their relocations.
    size_t (*plt_slot)(struct bytes code, uint64_t address, uint64_t *slot);
    uint8_t plt_header_size, plt_step;
    uint32_t relative_relocation;
    const char *growing_module_section; // the kernel sizes it when it loads a module
    void (*relocate)(const struct relocation *relocation);

    uint64_t kernel_link_address;          // of _text, if nearly all kernels have the same; or 0
    uint32_t kernel_header_size;           // from _text to _stext
    const struct patching_rules *patching; // NULL if its kernel's tables are not read
};

// Neither returns NULL: an unknown architecture gets one that decodes nothing.
const struct arch *arch_of_machine(const char *uname_machine);
const struct arch *arch_of_elf(uint16_t elf_machine, unsigned address_size);
// Whether `text`, which may be NULL, starts with one of the prefixes, each of which is followed by a space.
bool starts_with_any(const char *text, const char *prefixes);
bool arch_can_run(const struct arch *machine, const struct arch *program);

// Replaces the bits of `mask` in a field of `size` bytes.
void relocation_store(const struct relocation *relocation, unsigned size, uint64_t mask, uint64_t value);
