// Opens an image's DWARF for libdw, and loads its sections as they are needed.
//
// A kernel has 200 MB of entries, and a profile touches few of its units. So .debug_info starts out with only the
// header and the first entry of each unit, and the other large sections start out empty. What is not loaded reads as
// zeros, which libdw takes for the end of a list: a unit must be loaded before its children are read.
//
// An image may be opened once for each thread that reads it. What one loads is there for all.
#pragma once

#include "binary/image.h"

#include <elfutils/libdw.h>

// The parts that are loaded only when they are needed.
enum { DWARF_ENTRIES = 1, DWARF_LINES = 2, DWARF_NAMES = 4, DWARF_LOCATIONS = 8, DWARF_ALL = 15 };

struct dwarf_file {
    struct image *image;
    struct image *stand_in; // what libdw reads, if it would refuse `image`
    Dwarf *dwarf;
    const char *fault;                                                             // why `dwarf` is NULL
    struct bytes entries, type_units, abbreviations, lines, strings, line_strings; // sections
    unsigned loaded_parts;
};

// Inflates what opening the image and loading these parts would, but for what other threads are inflating. Threads
// that call it at once share the work.
void dwarf_file_inflate_ahead(const struct image *image, unsigned parts);

// One thread at a time may open an image. `dwarf` is NULL on failure.
struct dwarf_file dwarf_file_open(struct image *image);
void dwarf_file_close(struct dwarf_file *file);
// NULL unless a compressed section is damaged. It inflates them all.
const char *dwarf_file_find_damage(const struct dwarf_file *file);

// Both are false if the file could not be read. A unit comes with the names.
bool dwarf_file_load(struct dwarf_file *file, unsigned parts);
bool dwarf_file_load_unit(struct dwarf_file *file, Dwarf_Die *unit);
// The unit's line program, loaded, after its length; or empty. `offset_size` gets 4 or 8.
struct cursor dwarf_file_line_program(struct dwarf_file *file, Dwarf_Die *unit, size_t *offset_size);
