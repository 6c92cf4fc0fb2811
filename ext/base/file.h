// Opening and reading files without blocking on a FIFO or touching a device.
#pragma once

#include "base/text.h"

#include <sys/stat.h>

#define AUTO_CLOSE CLEANUP(file_close)

// Tells whether a path still names the same contents.
struct file_stamp {
    uint64_t device, inode, size, modified;
};

struct file_stamp file_stamp_from(const struct stat *status);
bool file_stamp_matches(const struct file_stamp *stamp, const char *path);

// A descriptor, or -1 with errno set: EINVAL for anything but a regular file.
int file_open_regular(const char *path, struct file_stamp *stamp);
// An empty file in TMPDIR that has no name.
int file_open_temporary(void);
void file_close(int *descriptor);

// Takes a descriptor out of an AUTO_CLOSE variable.
static inline int file_take(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}

const char *file_error_text(int error);

// Returns how many bytes it read: fewer than `size` only at the end of the file or, with errno set, on an error.
size_t file_read_at(int descriptor, void *buffer, size_t size, uint64_t offset);
bool file_write_at(int descriptor, const void *buffer, size_t size, uint64_t offset);
// A whole regular file, which may be in /proc. Sets errno on failure: EFBIG past `limit`.
bool file_read_all(const char *path, size_t limit, struct text *contents);
