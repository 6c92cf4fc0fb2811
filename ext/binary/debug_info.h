// One reader's view of a binary's DWARF: libdw's handles, and the indexes that lead from an address to its unit and
// function. One thread at a time. The sections are the binary's, so an entry has the same `addr` for every reader.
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
    Dwarf_Die skeleton, entries; // the same, unless the unit is split; the second is zeroed until it is loaded
    const char *directory;
    die_ranges functions;
    int searched_depth;
    struct line_table *lines;
};

struct debug_info {
    struct binary *binary;
    struct dwarf_file file, shared_file;
    uint64_t line_tables_size;
    Dwarf_CFI *exception_frames;
    bool has_opened_dwarf, has_opened_frames, has_listed_all_units;
    die_ranges unit_ranges;
    pointer_map units, line_tables;
    pointer_map inline_trees;
    pointer_map texts, lists; // see lines.c
    struct arena arena;
};

// Made on first use, and freed with the binary. NULL when memory runs out; the functions below take that for no DWARF.
struct debug_info *binary_debug_info(struct binary *binary, unsigned reader);
void debug_info_free(struct debug_info *info);
// As dwarf_file_inflate_ahead, for all of a binary's files.
void binary_inflate_ahead(const struct binary *binary, unsigned parts);
// Whether readers other than the first may be used. Only one can join split units.
bool debug_info_allows_other_readers(struct debug_info *info);

// The unit around an address, with only its first entry loaded.
struct unit *debug_info_unit_at(struct debug_info *info, uint64_t address);
// The line table of the unit that an entry is in, which may be a unit of the shared file. NULL when memory runs out.
struct line_table *debug_info_line_table(struct debug_info *info, Dwarf_Die *entry);

// These load the units that they give, which with split DWARF are the split ones.
// Steps through the units, from a NULL `position`. False at the end.
bool debug_info_next_unit(struct debug_info *info, Dwarf_CU **position, Dwarf_Die *entries);
bool debug_info_entries_at(struct debug_info *info, uint64_t address, Dwarf_Die *entries);
// The out-of-line function around an address.
bool debug_info_function_at(struct debug_info *info, uint64_t address, Dwarf_Die *function);

// The entry with this `addr`, in a unit that some reader has loaded.
bool debug_info_entry(struct debug_info *info, void *addr, Dwarf_Die *entry);
// Must succeed before the location of a variable is read.
bool debug_info_load_locations(struct debug_info *info);
// As binary_frame_at.
Dwarf_Frame *debug_info_frame_at(struct debug_info *info, uint64_t address);
