#include "base/new_file.h"

#include "base/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void add_folder(struct text *text, const char *path)
{
    size_t size = path_file_name(path) - path;
    if (size)
        text_append(text, path, size);
    else
        text_add(text, "./");
}

int new_file_open(const char *path, mode_t mode)
{
    LOCAL_TEXT(folder);
    add_folder(&folder, path);
    int descriptor = open(text_string(&folder), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    // NFS and some others have no nameless files. One from elsewhere is copied there once it is complete.
    if (descriptor < 0 && errno == EOPNOTSUPP)
        return file_open_temporary();
    return descriptor;
}

static bool link_as(int descriptor, const char *path)
{
    char own_path[64];
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", descriptor);
    return !linkat(AT_FDCWD, own_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

static bool remove_after_failure(const char *path)
{
    int error = errno;
    unlink(path);
    errno = error;
    return false;
}

static bool copy_as(int descriptor, const char *path, mode_t mode)
{
    int copy AUTO_CLOSE = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (copy < 0)
        return false;
    off_t offset = 0;
    ssize_t count;
    do
        count = TEMP_FAILURE_RETRY(sendfile(copy, descriptor, &offset, 1 << 30));
    while (count > 0);
    if (count < 0 || fsync(copy))
        return remove_after_failure(path);
    return true;
}

bool new_file_publish(int descriptor, const char *path)
{
    struct stat status;
    if (stat(path, &status) && fstat(descriptor, &status))
        return false;
    mode_t mode = status.st_mode & 0666;
    if (fchmod(descriptor, mode) || fsync(descriptor))
        return false;
    if (link_as(descriptor, path))
        return true;
    // No call links a file over another, so it has a second name for an instant.
    LOCAL_TEXT(beside);
    add_folder(&beside, path);
    text_format(&beside, ".dtprof-%d-%llx", gettid(), (unsigned long long)monotonic_milliseconds());
    if (memory_failed())
        return false;
    if (!link_as(descriptor, beside.items) && !copy_as(descriptor, beside.items, mode))
        return false;
    if (rename(beside.items, path))
        return remove_after_failure(beside.items);
    return true;
}
