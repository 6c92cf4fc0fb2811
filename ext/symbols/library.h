// The binaries of one connection, so that recordings of the same build share what was read and worked out.
#pragma once

#include "binary/binary.h"

struct program {
    struct binary *binary;
    struct analysis *analysis;
    uint64_t key;
    unsigned references;
};

struct library {
    VECTOR(struct program *) programs; // the most recently used last
};

// Takes over `binary`, and frees it if the library has its equal. The caller releases the result.
struct program *library_share(struct library *library, struct binary *binary);
// Programs that are in use stay valid, but are not shared again.
void library_clear(struct library *library);

void program_release(struct program *program);
// False if one of its files has changed. Such a file must not be read: it is mapped.
bool program_is_current(const struct program *program);
struct analysis *program_analysis(struct program *program);
