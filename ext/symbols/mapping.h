// A range of run-time addresses, and the dso that it shows.
#pragma once

#include "base/map.h"

// An offset in a dso; see enum dso_kind for what it counts from.
struct location {
    struct dso *dso;
    uint64_t offset;
};
ASSERT_KEY(struct location, dso, offset);

struct mapping {
    uint64_t moment, start, end;
    uint64_t offset; // the place in `dso` of `start`
    struct dso *dso;
    const char *path;
    int64_t pid, time, file_offset;
    uint64_t device, inode;
    uint32_t generation; // of the inode; 0 if it is not known
    bool is_code, is_shared, is_anonymous;
};
typedef VECTOR(struct mapping) mapping_list;

ALWAYS_INLINE struct location mapping_location(const struct mapping *mapping, uint64_t address)
{
    return (struct location){mapping->dso, address - mapping->start + mapping->offset};
}

// Linux gives the upper half of a 64-bit address space to the kernel. A 32-bit kernel's addresses do not pass.
ALWAYS_INLINE bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}
