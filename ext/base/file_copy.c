#include "base/file_copy.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

static const char changed[] = "it changed while it was being read";

static uint64_t hash_first_page(int descriptor)
{
    uint8_t page[PAGE];
    return hash_bytes(page, file_read_at(descriptor, page, sizeof page, 0), 0);
}

static bool has_stamp(const struct file_copy *copy, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status))
        return false;
    struct file_stamp now = file_stamp_from(&status);
    return !memcmp(&now, &copy->stamp, sizeof now);
}

// `cp -p` of a reproducible build can keep the stamp, but not the first page, where the build id is.
static int open_again(const struct file_copy *copy)
{
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(copy->path, &stamp);
    if (descriptor < 0)
        memory_note_unreadable(copy->path, file_error_text(errno));
    else if (!has_stamp(copy, descriptor) || hash_first_page(descriptor) != copy->first_page_hash)
        memory_note_unreadable(copy->path, changed);
    else
        return file_take(&descriptor);
    return -1;
}

static bool read_pages(struct file_copy *copy, int descriptor, size_t first, size_t end)
{
    uint64_t offset = (uint64_t)first * PAGE, size = (uint64_t)(end - first) * PAGE;
    if (size > copy->stamp.size - offset)
        size = copy->stamp.size - offset;
    // Linux would lend more than it has, and then kill the process.
    if (size > HUGE_PAGE && size / getpagesize() > (uint64_t)sysconf(_SC_PHYS_PAGES) / 2) {
        memory_note_unreadable(copy->path, "a section of it is larger than half of this machine's memory");
        return false;
    }
    memory_prepare_pages(copy->bytes + offset, size);
    bool is_read = file_read_at(descriptor, copy->bytes + offset, size, offset) == size;
    if (!is_read || !has_stamp(copy, descriptor)) {
        memory_note_unreadable(copy->path, !is_read && errno ? file_error_text(errno) : changed);
        return false;
    }
    memset(copy->has_page + first, true, end - first);
    copy->loaded_size += size;
    return true;
}

static bool read_missing_pages(struct file_copy *copy, size_t first, size_t end)
{
    int opened AUTO_CLOSE = -1;
    int descriptor = copy->descriptor;
    while (first < end) {
        if (copy->has_page[first]) {
            first++;
            continue;
        }
        size_t stop = first;
        while (stop < end && !copy->has_page[stop])
            stop++;
        if (descriptor < 0) {
            opened = open_again(copy);
            descriptor = opened;
        }
        if (descriptor < 0 || !read_pages(copy, descriptor, first, stop))
            return false;
        first = stop;
    }
    return true;
}

bool file_copy_load(struct file_copy *copy, uint64_t offset, uint64_t size)
{
    if (offset >= copy->stamp.size || !size)
        return true;
    uint64_t end = size < copy->stamp.size - offset ? offset + size : copy->stamp.size;
    pthread_mutex_lock(&copy->lock);
    bool is_loaded = read_missing_pages(copy, offset / PAGE, align_up(end, PAGE) / PAGE);
    pthread_mutex_unlock(&copy->lock);
    return is_loaded;
}

void file_copy_unload(struct file_copy *copy, uint64_t offset, uint64_t size)
{
    uint64_t machine_page = getpagesize();
    uint64_t start = align_up(offset, machine_page), end = (offset + size) / machine_page * machine_page;
    if (start >= end)
        return;
    pthread_mutex_lock(&copy->lock);
    madvise(copy->bytes + start, end - start, MADV_DONTNEED);
    for (size_t page = start / PAGE; page < end / PAGE; page++) {
        copy->loaded_size -= copy->has_page[page] ? PAGE : 0;
        copy->has_page[page] = false;
    }
    pthread_mutex_unlock(&copy->lock);
}

struct file_copy *file_copy_open(const char *path)
{
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    if (descriptor < 0)
        return NULL;
    if (!stamp.size) {
        errno = ENODATA;
        return NULL;
    }
    struct file_copy *copy = memory_zeroed(1, sizeof *copy);
    if (!copy)
        return NULL;
    *copy = (struct file_copy){.path = memory_copy_text(path),
                               .stamp = stamp,
                               .bytes = memory_reserve(stamp.size),
                               .has_page = memory_zeroed(stamp.size / PAGE + 1, sizeof(bool)),
                               .descriptor = file_take(&descriptor),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    // The files of /sys are shorter than they claim, which is no failure of the statement.
    size_t wanted = stamp.size < PAGE ? stamp.size : PAGE;
    if (memory_failed() || file_read_at(copy->descriptor, copy->bytes, wanted, 0) != wanted) {
        file_copy_free(copy);
        errno = EIO;
        return NULL;
    }
    // While the file is in use its inode cannot go to another, which would have the same stamp but for the time.
    copy->pin = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, copy->descriptor, 0);
    copy->has_page[0] = true;
    copy->first_page_hash = hash_bytes(copy->bytes, wanted, 0);
    return copy;
}

void file_copy_free(struct file_copy *copy)
{
    if (!copy)
        return;
    file_close(&copy->descriptor);
    if (copy->bytes)
        munmap(copy->bytes, copy->stamp.size);
    if (copy->pin && copy->pin != MAP_FAILED)
        munmap(copy->pin, 1);
    free(copy->has_page);
    free(copy->path);
    free(copy);
}

void file_copy_hold(struct file_copy *copy)
{
    pthread_mutex_lock(&copy->lock);
    if (copy->descriptor < 0)
        copy->descriptor = open_again(copy);
    pthread_mutex_unlock(&copy->lock);
}

void file_copy_let_go(struct file_copy *copy)
{
    pthread_mutex_lock(&copy->lock);
    file_close(&copy->descriptor);
    pthread_mutex_unlock(&copy->lock);
}
