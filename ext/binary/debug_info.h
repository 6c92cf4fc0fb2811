// A binary's DWARF, and the indexes that lead from an address to its unit and function.
#pragma once

#include "binary/binary.h"

// A range of code, and the entry that describes it.
struct die_range {
    uint64_t start, end;
    Dwarf_Die die;
    struct unit *unit;
};
typedef VECTOR(struct die_range) die_ranges;

struct unit {
    Dwarf_Die skeleton, entries; // the same, unless the unit is split
    const char *directory;
    die_ranges functions;
    int searched_depth;
};

struct debug_info {
    Dwarf *dwarf, *shared_dwarf;
    Dwarf_CFI *exception_frames;
    bool has_opened_dwarf, has_opened_frames, has_listed_all_units;
    die_ranges unit_ranges;
    pointer_map units, texts, scopes;
    struct pool pool;
};

void debug_info_free(struct debug_info *info);
struct unit *debug_info_unit_at(struct binary *binary, uint64_t address);
