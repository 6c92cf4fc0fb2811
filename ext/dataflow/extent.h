// Where a function's code lies, by the best witness there is: its debug information, else its symbol and that of its
// cold part, else the entry of the unwind table that covers it.
#pragma once

#include "binary/binary.h"

struct address_range {
    uint64_t low, high;
};

struct extent {
    uint64_t entry;
    VECTOR(struct address_range) ranges; // in any order
};

// These return false if that witness knows no function there. The caller frees the extent either way.
bool extent_from_dwarf(Dwarf_Die *function, struct extent *extent);
bool extent_without_debug_info(struct binary *binary, uint64_t address, struct extent *extent);

static inline void extent_free(struct extent *extent)
{
    vector_free(&extent->ranges);
}
