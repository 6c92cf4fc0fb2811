// Where a function's code lies when no source of types says: by its symbol and that of its cold part, or else by the
// entry of the unwind table that covers it.
#pragma once

#include "binary/binary.h"
#include "types/source.h"

// False if neither knows a function there.
bool extent_without_debug_info(struct binary *binary, uint64_t address, struct extent *extent);
// A hash of the symbol or the entry that the extent would follow from, which is far quicker to find. 0 if there is
// none.
uint64_t extent_origin(struct binary *binary, uint64_t address);
