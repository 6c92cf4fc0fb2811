// DWARF as a source of types (types/source.h).
#pragma once

#include "binary/debug_info.h"
#include "types/source.h"

// Reads nothing until it is asked. For a binary without DWARF, it knows nothing. NULL when memory runs out.
// `first` is NULL, or the source of the binary's first reader, which must outlive this one.
struct type_source *dwarf_source_create(struct debug_info *info, struct type_source *first);
