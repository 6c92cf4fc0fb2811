// The tables in .debug_abbrev, which give the form of each attribute of a unit's entries.
#pragma once

#include "binary/image.h"

// Takes one unit or line program, which begins with its length. `offset_size` gets 4 or 8.
struct cursor cursor_take_contribution(struct cursor *section, size_t *offset_size);

// Whether entries that use the table at `offset` may refer to another unit of their file.
bool abbreviations_leave_unit(struct bytes section, uint64_t offset);

// libdw 0.188 follows DWARF 5's references to a supplementary file (`dwz -5`) within the referring file. This
// changes them, in the image's memory, to the older GNU form that means the same. Every unit must be loaded.
bool abbreviations_respell_supplement_references(struct image *image);
