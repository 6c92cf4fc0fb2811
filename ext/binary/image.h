// One ELF file: its sections and segments. libelf reads it from a private copy (see base/file_copy.h), so a section
// must be loaded before libelf is asked for its contents. The functions here that give a section load it.
#pragma once

#include "base/build_id.h"
#include "binary/packed_section.h"

#include <gelf.h>

struct section {
    uint64_t address, size;
    const char *name;
    const uint8_t *data; // NULL if the file has no bytes for it; see image_section_at
    uint64_t flags;
    uint32_t index;
    bool is_loaded;
};

struct segment {
    uint64_t address, memory_size, offset, file_size, alignment;
    bool is_code;
};

// A symbol that an object file leaves undefined. Each is given ROOM_PER_IMPORT bytes after the file's own.
enum { ROOM_PER_IMPORT = 0x1000 };
struct import {
    uint64_t key;     // its address
    const char *name; // NULL if several share the address
};

struct image {
    char *path;
    struct file_stamp stamp;
    Elf *elf;
    struct file_copy *copy; // what `elf` reads,
    void *memory;           // or else this
    struct bytes bytes;
    GElf_Ehdr header;
    bool big_endian;
    unsigned address_size;
    struct build_id build_id;
    VECTOR(struct section) sections; // those that a process has, by address
    VECTOR(struct segment) segments;
    MAP(struct import) imports;
    struct segment thread_local_segment;
    uint64_t fixed_code_size;             // of an object file: how much is laid out as the kernel would
    VECTOR(struct packed_section) packed; // the compressed sections
    struct text replaced;                 // see image_replace_section
    bool has_code, has_dwarf, has_symtab;
    bool has_respelled_references; // see abbreviations.h
};

// NULL with `reason` set, unless the path names a regular ELF file (which may be a compressed module).
struct image *image_open(const char *path, const char **reason);
// The same, with errno set if it cannot be opened; but `bytes` has only the headers and notes until more is loaded.
struct image *image_open_lazily(const char *path, const char **reason);
// Cheaper than opening it. False if it is not an ELF file; a compressed module counts as one, with no id.
bool image_read_build_id(const char *path, struct build_id *id);
// Takes over `memory`.
struct image *image_from_memory(const char *name, void *memory, size_t size);
// For code that is in no ELF file. It has no sections until they are added, in the order of their addresses.
struct image *image_without_file(const char *name, uint16_t machine, unsigned address_size, bool big_endian);
// `bytes` must outlive the image.
void image_add_section(struct image *image, const char *name, uint64_t address, struct bytes bytes, bool is_code);
void image_free(struct image *image);

// The memory that it holds now.
uint64_t image_memory_size(const struct image *image);

// These load a range of the file, and a section with those that it links to. Any thread may call the first.
bool image_load(const struct image *image, uint64_t offset, uint64_t size);
bool image_load_section(const struct image *image, Elf_Scn *section);

// Any thread may call it.
const struct section *image_section_at(const struct image *image, uint64_t address);
// From an address to the end of its section; empty if the file has no bytes there. Any thread may call it.
struct bytes image_bytes_at(const struct image *image, uint64_t address);
// The first `most` of those, without loading the whole section: a stack needs a few instructions of a large program.
struct bytes image_some_bytes_at(const struct image *image, uint64_t address, size_t most);
// As image_section_at, without loading it.
const struct section *image_section_around(const struct image *image, uint64_t address);
bool image_is_code(const struct image *image, uint64_t address);
static inline const struct import *image_import_at(const struct image *image, uint64_t address)
{
    uint64_t start = address - address % ROOM_PER_IMPORT;
    return map_get(&image->imports, &start);
}

// Any section, whether a process has it or not. `header` may be NULL.
Elf_Scn *image_section_named(const struct image *image, const char *name, GElf_Shdr *header);
// The same without loading it.
Elf_Scn *image_find_section(const struct image *image, const char *name, GElf_Shdr *header);
const char *image_section_name(const struct image *image, const GElf_Shdr *header);
struct bytes image_section_bytes(const struct image *image, const char *name);
// NULL unless the section is compressed in the file.
struct packed_section *image_packed_section(const struct image *image, Elf_Scn *section);
// Has libelf give a compressed section's plain bytes, which are zeros until it is inflated.
bool image_expose_section(struct image *image, Elf_Scn *section);
// The same, and inflates it.
bool image_inflate_section(struct image *image, Elf_Scn *section);
// A section's contents, loaded and inflated. NULL if it has none, or they are damaged.
Elf_Data *image_section_data(struct image *image, Elf_Scn *section);
// Whether its DWARF refers to a file that dwz made.
bool image_needs_shared_file(const struct image *image);
// Has libelf give other contents for one section of the image. Takes them over.
bool image_replace_section(struct image *image, const char *name, struct text *contents);
bool image_address_of_offset(const struct image *image, uint64_t offset, uint64_t *address);
