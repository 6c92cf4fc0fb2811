// One step from a frame to its caller, by the binary's call frame information.
#pragma once

#include "binary/binary.h"

enum { MOST_UNWOUND_REGISTERS = 66 };

struct machine_state {
    uint64_t ip;
    uint64_t registers[MOST_UNWOUND_REGISTERS]; // by DWARF number
    bool is_known[MOST_UNWOUND_REGISTERS];
    bool was_interrupted; // so `ip` is not a return address
    uint64_t stack_address;
    struct bytes stack;
};

// `address` is the state's ip in the binary, less one if it is a return address. False at the end of the stack.
bool binary_unwind(struct binary *binary, uint64_t address, struct machine_state *state);

enum return_address_place { RETURN_ADDRESS_UNKNOWN, RETURN_ADDRESS_IN_LINK_REGISTER, RETURN_ADDRESS_ELSEWHERE };

struct frame_shape {
    enum return_address_place return_address;
    bool has_own_frame;
};
struct frame_shape binary_frame_shape(struct binary *binary, uint64_t address);

void unwinder_free(struct unwinder *unwinder);
