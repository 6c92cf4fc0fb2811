// Finds the ELF file and the debug file that a recording means, and no other.
#pragma once

#include "base/task.h"
#include "binary/binary.h"
#include "binary/folder_index.h"

struct search_paths {
    const char *symfs, *buildid_dir;
    folder_list folders;
    bool asks_debuginfod;
};

// Who chose the place where a file was found.
enum file_origin { FROM_ELSEWHERE, FROM_SYMFS, FROM_RECORDED_PATH, FROM_PROCESS };

struct wanted_binary {
    const char *path;       // as recorded, or NULL
    const char *given_file; // tried first
    struct build_id build_id;
    const char *kernel_release; // set when it is the kernel
    // Gives the reason to refuse a file. Without a build id, nothing else guards against the wrong one.
    const char *(*check)(void *context, const struct image *image, enum file_origin origin);
    void *context;
    bool is_from_this_kernel; // so this process's vDSO is the same
    struct watch *watch;      // gets the paths that were tried, if the code or the debug information was not found
    int64_t pid;              // a process that mapped it and still runs, or 0
    uint64_t start, end;      // of that mapping
};

// NULL if there is none. `tried` gets the places looked in, each with why it did not do.
struct binary *binary_find(const struct search_paths *paths, struct folder_index *index,
                           const struct wanted_binary *wanted, struct text *tried, struct task *task);

// Appends ROOT/.build-id/xx/rest.
void text_add_build_id_path(struct text *path, const char *root, const struct build_id *id);
// From a file of ELF notes, such as /sys/kernel/notes; size 0 if it has none.
struct build_id build_id_in_notes(const char *path, bool big_endian);
