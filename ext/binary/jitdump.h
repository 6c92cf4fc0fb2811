// The jit-PID.dump file, in which a JIT compiler logs the code that it makes and moves, and the ELF files that
// `perf inject --jit` makes of it.
#pragma once

#include "binary/image.h"

// It holds from its offset in the code up to that of the next.
struct jit_line {
    uint64_t offset;
    const char *file; // points into the contents; NULL where there is no line
    int64_t line;
};
typedef VECTOR(struct jit_line) jit_lines;

struct jit_code {
    uint64_t address, size, time;
    const char *name; // points into the contents
    size_t first_line, line_count;
    struct bytes unwind_table; // an .eh_frame section, made to lie after the code at the next multiple of 8; or empty
    size_t original;           // the index of this code before any move
};

struct jitdump {
    VECTOR(struct jit_code) codes; // in the order logged
    jit_lines lines;
    bool has_cpu_timestamps, big_endian;
};

// Returns the reason if the contents are no jitdump. A record that was cut off ends the list.
const char *jitdump_parse(struct bytes contents, struct jitdump *dump);
void jitdump_free(struct jitdump *dump);

// Appends the lines of an injected file, whose one function is `name`. Their offsets are the file's addresses.
void jitdump_read_injected_lines(const struct image *image, const char *name, jit_lines *lines);
