// Opens an image's DWARF for libdw, and loads its sections as they are needed.
//
// A kernel has 200 MB of entries, and a profile touches few of its units. So .debug_info starts out with only the
// header and the first entry of each unit, and .debug_line and the location lists start out empty. What is not loaded
// reads as zeros, which libdw takes for the end of a list: a unit must be loaded before its children are read.
#pragma once

#include "binary/image.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    struct image *image;
    struct image *stand_in; // what libdw reads, if it would refuse `image`
    Dwarf *dwarf;
    const char *fault;                                                 // why `dwarf` is NULL
    struct bytes entries, abbreviations, lines, strings, line_strings; // sections
    bool has_all_units, has_locations;
};

// `dwarf` is NULL on failure.
struct dwarf_file dwarf_file_open(struct image *image);
void dwarf_file_close(struct dwarf_file *file);

// Each is false if the file could not be read.
bool dwarf_file_load_unit(struct dwarf_file *file, Dwarf_Die *unit);
bool dwarf_file_load_locations(struct dwarf_file *file);
bool dwarf_file_load_all(struct dwarf_file *file);
// The unit's line program, loaded, after its length; or empty. `offset_size` gets 4 or 8.
struct cursor dwarf_file_line_program(struct dwarf_file *file, Dwarf_Die *unit, size_t *offset_size);
