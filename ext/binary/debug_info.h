// A binary's DWARF, and the indexes that lead from an address to its unit and function.
#pragma once

#include "binary/binary.h"
#include "binary/dwarf_file.h"
#include "binary/line_table.h"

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
    struct line_table *lines;
};

struct debug_info {
    struct dwarf_file file, shared_file;
    uint64_t line_tables_size;
    Dwarf_CFI *exception_frames;
    bool has_opened_dwarf, has_opened_frames, has_listed_all_units;
    die_ranges unit_ranges;
    pointer_map units, line_tables, texts, scopes;
    struct pool pool;
};

void debug_info_free(struct debug_info *info);
struct unit *debug_info_unit_at(struct binary *binary, uint64_t address);
// The line table of the unit that an entry is in, which may be a unit of the shared file. NULL when memory runs out.
struct line_table *debug_info_line_table(struct debug_info *info, Dwarf_Die *entry);
// As binary_function_at, for callers that read no locations.
bool debug_info_function_at(struct binary *binary, uint64_t address, Dwarf_Die *function);
