// What an unwind table says at one address: where the frame is, and where the caller's registers are kept. Rules are
// copied out of libdw once, so that any thread may use them.
#pragma once

#include "binary/binary.h"

enum { MOST_UNWOUND_REGISTERS = 66 };

struct expression {
    size_t count;
    Dwarf_Op operations[];
};

// Nearly always, a frame's address is a register plus an offset, and a register is saved at an offset from that
// address. The expression is for other cases, and otherwise NULL.
struct register_rule {
    unsigned number;
    int32_t offset;
    const struct expression *expression;
};

// Only the registers that change have a rule.
struct frame_rules {
    struct register_rule frame_address;
    uint8_t return_register, count;
    bool is_signal_frame, is_outermost;
    struct register_rule registers[];
};

// Both give NULL where the table has nothing. An address that a call returns to should be given less one.
const struct frame_rules *binary_frame_rules(struct binary *binary, uint64_t address);

// The contents of an .eh_frame section that is in no file.
struct loose_table {
    struct bytes bytes;
    uint64_t address;
    const struct arch *arch;
    bool big_endian;
};
const struct frame_rules *loose_table_rules(const struct loose_table *table, uint64_t address, struct arena *arena);

// NULL if the register keeps its value.
const struct register_rule *frame_rule_for(const struct frame_rules *rules, unsigned number);

// These take NULL for rules that are not known.
enum return_address_place { RETURN_ADDRESS_UNKNOWN, RETURN_ADDRESS_IN_LINK_REGISTER, RETURN_ADDRESS_ELSEWHERE };
enum return_address_place frame_return_address(const struct frame_rules *rules);
bool frame_has_own_space(const struct frame_rules *rules, const struct arch *arch);
// Whether the function's frame is a link of the chain that the kernel follows for `perf record -g`.
bool frame_is_chained(const struct frame_rules *rules, const struct arch *arch);

void unwinder_free(struct unwinder *unwinder);
