// DWARF as a source of types (types/source.h).
#pragma once

#include "binary/binary.h"
#include "types/source.h"

// Reads nothing until it is asked. For a binary without DWARF, it knows nothing. NULL when memory runs out.
struct type_source *dwarf_source_create(struct binary *binary);
