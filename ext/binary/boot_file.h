// A kernel as a boot loader takes it: a bzImage, an arm64 Image, an EFI zboot file, a powerpc zImage, a uImage, or a
// vmlinux or an Image that is simply compressed. Opening one reads only its header, because unpacking is slow.
//
// What comes out is a stripped vmlinux, or else a flat copy of the kernel's memory from its first byte of code.
#pragma once

#include "base/file_copy.h"

struct boot_file {
    struct file_copy *copy;
    uint64_t payload_offset, payload_size;
    uint64_t plain_size;   // 0 if the header does not give it
    uint64_t link_address; // of its code; 0 if the header does not give it
    char release[65];      // empty if the header does not give it
};

// False if the path names none. Then `reason` says why, or is NULL if nothing is there or it is a plain vmlinux.
bool boot_file_open(struct boot_file *file, const char *path, const char **reason);
// Returns NULL, or why it failed. Any thread may call it.
const char *boot_file_unpack(const struct boot_file *file, struct text *plain);
void boot_file_close(struct boot_file *file);
