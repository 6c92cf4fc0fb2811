// The calls that were inlined into one function, by the code that they cover.
#pragma once

#include "binary/debug_info.h"

// The function itself, or a call inlined into it.
struct inline_scope {
    Dwarf_Die die;
    uint32_t depth; // 0 for the function

    // For lines.c to fill in when it needs them: the callee's name, and the caller's file and line.
    bool has_name, has_position;
    struct source_frame call;
};
typedef VECTOR(struct inline_scope *) inline_chain;

// Appends the scopes around an address, innermost first. The last is the function, if one is known there.
void inline_chain_at(struct debug_info *info, uint64_t address, inline_chain *chain);
