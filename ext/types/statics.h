// The static and thread-local variables of a binary, with their types.
#pragma once

#include "types/type.h"

struct static_variable {
    uint64_t address; // of a thread-local one: its offset in the binary's block
    const char *name;
    struct type *type;
};

// The variable around an address that code in `unit` refers to. Without a unit, every one is read.
bool static_variable_at(struct type_store *store, Dwarf_Die *unit, bool is_thread_local, uint64_t address,
                        struct static_variable *variable);
// By the name of its symbol, as `unit` declares it. The address is not set.
bool static_variable_named(struct type_store *store, Dwarf_Die *unit, const char *name,
                           struct static_variable *variable);
