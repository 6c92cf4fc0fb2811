// Tells whether a file is the one that ran.
//
// A build id in a mapping's own record comes from the kernel, and settles it. One in the header does not: perf reads it
// when the recording ends, from whatever is then at the path, which may be a newer build or the host's namesake of a
// container's file. The mapping's inode and time tell when that has happened. Such an id is dropped, and the dso is
// then found like one that never had an id.
//
// Devices are weak evidence: on btrfs and overlayfs, stat gives another than the mapping's. Equal inodes count as one
// file whatever the devices are.
#pragma once

#include "symbols/dso.h"

// What is at a mapping's path now, if that is on this machine and has the build id in the header.
struct file_at_path {
    bool has_header_id;
    bool is_another_file, is_on_same_device;
    uint64_t modified, changed, born; // Unix times in nanoseconds
};

struct file_at_path identity_look_at_path(const struct dso_set *set, const struct mapping *mapping,
                                          const struct build_id *header_id);
enum id_doubt identity_doubt(const struct dso_set *set, const struct file_at_path *file, const struct mapping *mapping);

// For wanted_binary: the reason to refuse a file for the dso in `context`, or NULL.
const char *identity_refusal(void *context, const struct image *image, enum file_origin origin);
