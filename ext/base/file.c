#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct file_stamp file_stamp_from(const struct stat *status)
{
    return (struct file_stamp){status->st_dev, status->st_ino, status->st_size,
                               status->st_mtim.tv_sec * 1000000000ULL + status->st_mtim.tv_nsec};
}

bool file_stamp_matches(const struct file_stamp *stamp, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return false;
    struct file_stamp now = file_stamp_from(&status);
    return !memcmp(&now, stamp, sizeof now);
}

// A lack of descriptors says nothing of the file, so it must not pass for a missing one.
static void note_shortage(const char *path)
{
    int error = errno;
    if (error == EMFILE || error == ENFILE || error == ENOMEM)
        memory_note_unreadable(path, file_error_text(error));
    errno = error;
}

int file_open_regular(const char *path, struct file_stamp *stamp)
{
    // Opening a device can have effects, so look first; and again afterwards, in case the path was swapped.
    struct stat status;
    if (stat(path, &status))
        return -1;
    int descriptor = -1;
    if (S_ISREG(status.st_mode) && (descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) < 0) {
        note_shortage(path);
        return -1;
    }
    if (descriptor < 0 || fstat(descriptor, &status) || !S_ISREG(status.st_mode)) {
        file_close(&descriptor);
        errno = EINVAL;
        return -1;
    }
    *stamp = file_stamp_from(&status);
    return descriptor;
}

int file_open_temporary(void)
{
    const char *folder = getenv("TMPDIR");
    LOCAL_TEXT(path);
    text_format(&path, "%s/dtprof-XXXXXX", folder && *folder ? folder : "/tmp");
    int descriptor = path.items ? mkostemp(path.items, O_CLOEXEC) : -1;
    if (descriptor >= 0)
        unlink(path.items);
    return descriptor;
}

void file_close(int *descriptor)
{
    int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = error;
}

const char *file_error_text(int error)
{
    const char *text = error == EINVAL ? "Not a regular file" : strerrordesc_np(error);
    return text ? text : "Unknown error";
}

size_t file_read_at(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        errno = 0;
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(descriptor, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            break;
        done += count;
    }
    return done;
}

bool file_write_at(int descriptor, const void *buffer, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(descriptor, (const char *)buffer + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return false;
        done += count;
    }
    return true;
}

bool file_read_all(const char *path, size_t limit, struct text *contents)
{
    enum { STEP = 1 << 16 };
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    if (descriptor < 0)
        return false;
    for (size_t wanted = stamp.size + STEP; stamp.size <= limit && contents->count <= limit; wanted = STEP) {
        if (!vector_reserve(contents, contents->count + wanted + 1))
            return false;
        size_t count = file_read_at(descriptor, contents->items + contents->count, wanted, contents->count);
        text_truncate(contents, contents->count + count);
        if (count < wanted)
            return !errno;
    }
    errno = EFBIG;
    return false;
}
