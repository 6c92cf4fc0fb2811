// The ELF files below the folders that the user gave, with their build ids.
#pragma once

#include "base/build_id.h"
#include "base/task.h"
#include "base/watch.h"

typedef VECTOR(const char *) folder_list;

struct indexed_file {
    const char *path;
    struct build_id build_id;
};

// Listed when a search first needs them. A zeroed one is ready.
struct folder_index {
    bool is_listed;
    VECTOR(struct indexed_file) files;
    uint64_t hash; // of `files`
    struct watch folders;
    struct arena arena;
};

void folder_index_list(struct folder_index *index, const folder_list *folders, struct task *task);
// Lists the folders again if they have changed since they were listed.
void folder_index_refresh(struct folder_index *index, const folder_list *folders, struct task *task);
void folder_index_free(struct folder_index *index);
