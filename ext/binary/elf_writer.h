// Writes sections as an ELF file in memory, for libdw, which takes them in no other form.
#pragma once

#include "binary/image.h"

struct written_piece {
    const char *section; // neighbours with one name are joined
    struct bytes bytes;
};
typedef VECTOR(struct written_piece) written_pieces;

// A file that is open, and its path while it is.
struct memory_file {
    int descriptor;
    uint64_t size;
    char path[32];
};

// It has the class and the byte order of `like`, and its sections are numbered from 1. A failure is noted for the
// thread. Close the file either way.
bool memory_file_write(struct memory_file *file, const written_pieces *pieces, const struct image *like);
void memory_file_close(struct memory_file *file);
