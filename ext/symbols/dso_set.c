#include "symbols/dso_set.h"

#include "dataflow/analysis.h"
#include "symbols/dso.h"

#include <sys/utsname.h>

struct dso *dso_set_add(struct dso_set *set, enum dso_kind kind, const char *path, const char *name)
{
    static const char deleted[] = " (deleted)";
    struct dso *dso = arena_new(&set->pool.arena, struct dso);
    if (!dso)
        return NULL;
    *dso = (struct dso){set, set->all.count, kind, .binary_id = UNKNOWN};
    if (path) {
        dso->path = pool_intern(&set->pool, path, strlen(path));
        dso->is_deleted = ends_with(path, deleted);
        dso->file_path = pool_intern(&set->pool, path, strlen(path) - (dso->is_deleted ? strlen(deleted) : 0));
        dso->name = pool_printable(&set->pool, name);
    }
    return !memory_failed() && vector_push(&set->all, dso) ? dso : NULL;
}

void dso_drop_list(struct dso *dso)
{
    if (dso->kallsyms)
        dso->list = (struct symbol_list){0};
    symbol_list_free(&dso->list);
    kallsyms_release(dso->kallsyms);
    dso->kallsyms = NULL;
}

void dso_set_free(struct dso_set *set)
{
    vector_each (dso, &set->all) {
        analysis_free((*dso)->borrower);
        cached_binary_release((*dso)->cached);
        dso_drop_list(*dso);
        kallsyms_release((*dso)->running_list);
        watch_free(&(*dso)->watch);
        vector_free(&(*dso)->anonymous_code);
        vector_free(&(*dso)->jit_lines);
    }
    vector_free(&set->all);
    for (size_t kind = 0; kind < PLACE_KIND_COUNT; kind++)
        map_free(&set->places[kind]);
    live_code_free(&set->live_code);
    pool_free(&set->pool);
}

bool dso_set_is_current(const struct dso_set *set)
{
    vector_each (dso, &set->all)
        if ((*dso)->cached && !cached_binary_is_current((*dso)->cached))
            return false;
    return true;
}

bool dso_set_would_find_the_same(const struct dso_set *set, struct task *task)
{
    struct folder_index *index = &set->options->folder_index;
    folder_index_refresh(index, &set->options->search.folders, task);
    if (set->has_missed_files && set->folder_index_hash != index->hash)
        return false;
    vector_each (dso, &set->all)
        if (!watch_is_unchanged(&(*dso)->watch) ||
            ((*dso)->cached && !cached_binary_has_same_split_files((*dso)->cached)))
            return false;
    return true;
}

bool dso_set_is_from_this_host(const struct dso_set *set)
{
    struct utsname host;
    return !uname(&host) && same_text(set->file->hostname, host.nodename) &&
           arch_can_run(arch_of_machine(host.machine), set->arch);
}

bool dso_set_is_from_this_kernel(const struct dso_set *set)
{
    struct utsname host;
    return dso_set_is_from_this_host(set) && !uname(&host) && same_text(set->file->os_release, host.release);
}
