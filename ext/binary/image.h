// One ELF file: its sections and segments.
#pragma once

#include "base/build_id.h"
#include "base/file.h"

#include <gelf.h>

struct section {
    uint64_t address, size;
    const char *name;
    const uint8_t *data; // NULL if the file has no bytes for it
    uint64_t flags;
    uint32_t index;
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
    int descriptor; // kept only for libdw, which looks for split DWARF beside the file
    void *memory;   // what `elf` reads, if that is not the file
    struct bytes bytes;
    GElf_Ehdr header;
    bool big_endian;
    unsigned address_size;
    struct build_id build_id;
    VECTOR(struct section) sections; // those that are loaded, by address
    VECTOR(struct segment) segments;
    MAP(struct import) imports;
    struct segment thread_local_segment;
    uint64_t fixed_code_size; // of an object file: how much is laid out as the kernel would
    struct arena inflated;
    bool has_code, has_dwarf, has_symtab;
};

// NULL with `reason` set, unless the path names a regular ELF file (which may be compressed with xz or zstd).
struct image *image_open(const char *path, const char **reason);
// Cheaper than opening it. False if it is not an ELF file; a compressed module counts as one, with no id.
bool image_read_build_id(const char *path, struct build_id *id);
// Takes over `memory`.
struct image *image_from_memory(const char *name, void *memory, size_t size);
void image_free(struct image *image);

const struct section *image_section_at(const struct image *image, uint64_t address);
static inline const struct import *image_import_at(const struct image *image, uint64_t address)
{
    uint64_t start = address - address % ROOM_PER_IMPORT;
    return map_get(&image->imports, &start);
}

// Any section, loaded or not. `header` may be NULL.
Elf_Scn *image_section_named(const struct image *image, const char *name, GElf_Shdr *header);
struct bytes image_section_bytes(const struct image *image, const char *name);
// Makes a compressed section plain, as libelf sees it.
bool image_inflate_section(struct image *image, Elf_Scn *section);
bool image_address_of_offset(const struct image *image, uint64_t offset, uint64_t *address);
