// A private copy of a file, in which each page is read when it is first asked for.
//
// A mapping would be simpler, but another program can change it: `cp` over the file puts new bytes under the reader,
// and a truncation kills the process. Here what was read stays as it was, and asking for more of a file that has
// changed is an error. No descriptor is kept: the path is opened again for each reading.
#pragma once

#include "base/cursor.h"
#include "base/file.h"

#include <pthread.h>

struct file_copy {
    char *path;
    struct file_stamp stamp;
    uint8_t *bytes; // as many as the file has; zeros until loaded
    uint64_t loaded_size;

    bool *has_page;
    uint64_t first_page_hash;
    void *pin;      // a mapping that is never read
    int descriptor; // between file_copy_hold and file_copy_let_go
    pthread_mutex_t lock;
};

// Loads the first page, and holds the file. NULL with errno set, as file_open_regular does; ENODATA if it is empty.
struct file_copy *file_copy_open(const char *path);
void file_copy_free(struct file_copy *copy);

// Loads the part of a range that is within the file. Any thread may call it. A failure is noted for the thread: see
// memory_note_unreadable.
bool file_copy_load(struct file_copy *copy, uint64_t offset, uint64_t size);
// Gives back the pages that lie wholly in a range, which nothing may be reading.
void file_copy_unload(struct file_copy *copy, uint64_t offset, uint64_t size);

// Keeps the file open over many small loads.
void file_copy_hold(struct file_copy *copy);
void file_copy_let_go(struct file_copy *copy);
