// Makes a kernel's or a module's code what ran, as far as that can be known, and remembers where it cannot.
// See arch/patching.h. The bytes change in the binary's own copy of its file, before anything decodes them.
#pragma once

#include "binary/binary.h"

// The code of a section as it ran, from the section's start; empty if that was not recorded.
struct live_source {
    struct bytes (*section)(const void *context, const struct section *section);
    const void *context;
    uint64_t slide; // which the kernel has added to the addresses in its code
};

// `live` may be NULL.
void binary_patch(struct binary *binary, const struct live_source *live);
// Later knowledge about one place: its bytes, or that they changed while samples were taken.
void binary_rewrite(struct binary *binary, uint64_t address, struct bytes bytes);
void binary_doubt(struct binary *binary, uint64_t address, uint64_t size);
// Once all is known.
void binary_finish_patching(struct binary *binary);
