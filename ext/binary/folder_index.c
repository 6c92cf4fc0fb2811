#include "binary/folder_index.h"

#include "binary/image.h"

#include <fts.h>

enum { MOST_INDEXED_FILES = 1 << 20 };

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void list_folder(struct folder_index *index, const char *folder, struct task *task)
{
    FTS *tree =
        fts_open((char *const[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!tree)
        return;
    for (FTSENT *entry; index->files.count < MOST_INDEXED_FILES && task_continues(task, "listing binaries", -1) &&
                        (entry = fts_read(tree));) {
        struct indexed_file file = {0};
        if (entry->fts_info == FTS_D)
            watch_add(&index->folders, entry->fts_path);
        if ((entry->fts_info != FTS_F && entry->fts_info != FTS_SL) ||
            !image_read_build_id(entry->fts_path, &file.build_id))
            continue;
        if ((file.path = arena_copy_text(&index->arena, entry->fts_path, strlen(entry->fts_path))))
            (void)vector_push(&index->files, file);
        index->hash = hash_text(file.path, hash_bytes(&file.build_id, sizeof file.build_id, index->hash));
    }
    fts_close(tree);
}

void folder_index_list(struct folder_index *index, const folder_list *folders, struct task *task)
{
    folder_index_free(index);
    vector_each (folder, folders)
        list_folder(index, *folder, task);
    index->is_listed = task_ok(task);
}

void folder_index_refresh(struct folder_index *index, const folder_list *folders, struct task *task)
{
    if (index->is_listed && !watch_is_unchanged(&index->folders))
        folder_index_list(index, folders, task);
}

void folder_index_free(struct folder_index *index)
{
    vector_free(&index->files);
    arena_free(&index->arena);
    watch_free(&index->folders);
    *index = (struct folder_index){0};
}
