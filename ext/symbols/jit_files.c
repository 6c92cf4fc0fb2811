#include "symbols/jit_files.h"

#include "symbols/process.h"

#include <dirent.h>
#include <inttypes.h>

static void add_path(struct dso_set *set, path_list *paths, const char *folder, const char *name)
{
    LOCAL_TEXT(path);
    text_format(&path, "%s%s%s", folder, *folder && *name != '/' ? "/" : "", name);
    const char *kept = pool_intern(&set->pool, text_string(&path), path.count);
    if (kept)
        (void)vector_push(paths, kept);
}

// `inner_path` is what the process called the file; NULL if it no longer runs.
static void list_paths(struct dso_set *set, int64_t pid, const char *path, const char *inner_path, path_list *paths)
{
    const struct search_paths *search = &set->options->search;
    vector_each (folder, &search->folders)
        add_path(set, paths, *folder, path_file_name(path));
    if (search->symfs)
        add_path(set, paths, search->symfs, path);
    bool may_be_local = !set->file->hostname || dso_set_is_from_this_host(set);
    if (may_be_local && (!inner_path || !strcmp(inner_path, path)))
        add_path(set, paths, "", path);
    LOCAL_TEXT(root);
    text_format(&root, "/proc/%" PRId64 "/root", pid);
    if (inner_path)
        add_path(set, paths, text_string(&root), inner_path);
}

void jit_list_map_paths(struct dso_set *set, int64_t pid, path_list *paths)
{
    LOCAL_TEXT(path);
    LOCAL_TEXT(inner_path);
    text_format(&path, JIT_MAP_PATH, pid);
    if (process_still_runs(set, pid))
        text_format(&inner_path, JIT_MAP_PATH, process_inner_pid(pid));
    list_paths(set, pid, text_string(&path), inner_path.items, paths);
}

void jit_list_dump_paths(struct dso_set *set, int64_t pid, const char *recorded_path, path_list *paths)
{
    list_paths(set, pid, recorded_path, process_still_runs(set, pid) ? recorded_path : NULL, paths);
}

static bool is_map_of_stranger(const struct dso_set *set, const char *name)
{
    if (!starts_with(name, "perf-") || !ends_with(name, ".map"))
        return false;
    vector_each (dso, &set->all)
        if ((*dso)->kind == DSO_JIT_MAP && (*dso)->has_code && !strcmp(path_file_name((*dso)->path), name))
            return false;
    return true;
}

static void list_maps_in(struct dso *dso, const char *folder, path_list *paths)
{
    watch_add(&dso->watch, folder);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (is_map_of_stranger(dso->set, entry->d_name))
            add_path(dso->set, paths, folder, entry->d_name);
    closedir(entries);
}

static bool describes_code_of(const struct dso *dso, const char *path)
{
    struct symbol_list list CLEANUP(symbol_list_free) = {0};
    if (!file_read_all(path, LARGEST_JIT_FILE, &list.contents) || perf_map_parse(&list))
        return false;
    vector_each (range, &dso->anonymous_code) {
        size_t count = vector_count_up_to(&list.table.symbols, address, range->end - 1);
        if (count && list.table.symbols.items[count - 1].address >= range->start)
            return true;
    }
    return false;
}

const char *jit_find_map_by_addresses(struct dso *dso)
{
    enum { MOST_CANDIDATES = 64 };
    const struct search_paths *search = &dso->set->options->search;
    path_list paths AUTO_FREE = {0};
    vector_each (folder, &search->folders)
        list_maps_in(dso, *folder, &paths);
    LOCAL_TEXT(temporary);
    if (search->symfs && strcmp(search->symfs, "/") != 0) {
        text_format(&temporary, "%s/tmp", search->symfs);
        list_maps_in(dso, text_string(&temporary), &paths);
    }
    const char *found = NULL;
    for (size_t i = 0; paths.count <= MOST_CANDIDATES && i < paths.count; i++) {
        if (paths.items[i] == found || !describes_code_of(dso, paths.items[i]))
            continue;
        if (found)
            return NULL;
        found = paths.items[i];
    }
    return found;
}
