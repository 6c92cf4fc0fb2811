// The static and thread-local variables of a binary, with their types.
#pragma once

#include "types/type.h"

struct static_variable {
    uint64_t address; // of a thread-local one: its offset in the binary's block
    const char *name;
    struct type *type;
};

// Reading every unit is slow, and is worth it only for an address that is certainly accessed.
enum reach { REACH_OWN_UNIT, REACH_ALL_UNITS };

// The variable around an address that code in `unit` refers to. `unit` is NULL for an address that a sample gave.
bool static_variable_at(struct type_store *store, Dwarf_Die *unit, enum reach reach, bool is_thread_local,
                        uint64_t address, struct static_variable *variable);
// By the name of its symbol, as `unit` declares it. The address is not set.
bool static_variable_named(struct type_store *store, Dwarf_Die *unit, const char *name,
                           struct static_variable *variable);
