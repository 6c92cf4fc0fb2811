// What call frame information says about code. Binaries have it for unwinding, whether or not they describe types.
#pragma once

#include "binary/debug_info.h"

// The canonical frame address is the stack pointer's value before the call. False unless, at `address`, it is a
// register plus an offset.
bool frame_address_rule(struct debug_info *info, uint64_t address, uint64_t *reg, int64_t *offset);
// The code that one entry of .eh_frame covers: a function, or a part of one. False if none covers `address`.
bool unwind_entry_at(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *size);
