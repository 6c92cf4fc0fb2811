// The sections of one split unit: taking them from a .dwo file or a package, and writing them as a file of their own.
#pragma once

#include "binary/elf_writer.h"

// The strings are the first section of a file that is written. From a package they are a placeholder.
#define SPLIT_STRINGS ".debug_str.dwo"
enum { SPLIT_STRINGS_INDEX = 1 };

// Part of a section. Pieces with one name are joined.
struct split_piece {
    const char *name;
    Elf_Scn *section;
    uint64_t offset, size;
};

struct split_sections {
    VECTOR(struct split_piece) pieces;
    bool lacks_type_units;
};

// Both are false if the file does not have the unit with this id.
bool split_sections_of_file(struct split_sections *sections, struct image *file, uint64_t id);
bool split_sections_of_package(struct split_sections *sections, struct image *package, uint64_t id);
void split_sections_free(struct split_sections *sections);

// `image` is where the sections were found.
bool split_sections_write(const struct split_sections *sections, const struct image *image, struct memory_file *file);
