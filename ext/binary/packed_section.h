// A compressed section of an ELF file. It is inflated when it is first needed, by whichever thread needs it.
//
// Its plain bytes have an address before then, and read as zeros, so that libdw can be opened on a file of which only
// some sections will ever be read.
#pragma once

#include "base/file_copy.h"

enum packed_state { PACKED_UNREAD, PACKED_RESERVED, PACKED_INFLATED, PACKED_DAMAGED };

struct packed_section {
    uint64_t index; // among the file's sections
    const char *name;
    struct file_copy *copy; // that `stored` lies in, or NULL if the file is all in memory
    struct bytes stored;    // with its header
    bool big_endian, is_narrow;

    uint8_t *plain; // once it is reserved
    size_t plain_size;
    enum packed_state state;
    pthread_mutex_t lock;
};

// Any thread may call these. They are false if it is damaged, or if the file could not be read. Both set `plain` and
// `plain_size`.
bool packed_section_reserve(struct packed_section *section);
bool packed_section_inflate(struct packed_section *section);
// Inflates it, unless another thread is doing so.
void packed_section_try_inflating(struct packed_section *section);

void packed_section_free(struct packed_section *section);
