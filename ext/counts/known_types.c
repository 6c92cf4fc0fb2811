#include "counts/known_types.h"

#include "counts/type_counts.h"
#include "dataflow/analysis.h"
#include "symbols/dso.h"

static struct type *met_type(struct recording *recording, int64_t id)
{
    vector_each (dso, &recording->dsos.all) {
        for (unsigned reader = 0; (*dso)->cached && reader < MOST_READERS; reader++) {
            struct analysis *analysis = (*dso)->cached->analyses[reader];
            struct type *type = analysis ? analysis_met_type(analysis, id) : NULL;
            if (type)
                return type;
        }
    }
    return NULL;
}

static void add_once(struct type *type, pointer_map *seen, type_list *types)
{
    if (!pointer_map_get(seen, type->id) && pointer_map_set(seen, type->id, type))
        (void)vector_push(types, type);
}

// Returns the one that has the id, or a sampled member with it; else NULL.
static struct type *add_sampled_types(struct recording *recording, int64_t id, pointer_map *seen, type_list *types,
                                      struct task *task)
{
    const struct rows *counts = recording_rows(recording, &data_type_counts, task);
    struct type *wanted = NULL;
    if (!counts)
        return NULL;
    rows_each (const struct data_type_count, count, counts) {
        const struct typing *typing = count->typing;
        if (!typing->model || !is_aggregate(typing->model))
            continue;
        add_once(typing->model, seen, types);
        if (id != UNKNOWN && (id == typing->type_id || id == typing->member_id))
            wanted = pointer_map_get(seen, typing->type_id);
    }
    return wanted;
}

static bool add_named_types(struct dso *dso, const char *name, pointer_map *seen, type_list *types, struct task *task)
{
    if (!dso->has_code && !dso->anchor_symbol && dso->kind != DSO_KERNEL)
        return true;
    if (!dso_open(dso, task) || !dso->cached || !(dso->may_have_types || binary_has_btf(dso->cached->binary)))
        return task_ok(task);
    struct analysis *analysis = cached_binary_analysis(dso->cached);
    type_list found AUTO_FREE = {0};
    if (!analysis || !analysis_named_types(analysis, name, &found, task))
        return false;
    vector_each (type, &found)
        add_once(*type, seen, types);
    return true;
}

bool recording_find_types(struct recording *recording, const char *name, int64_t id, type_list *types,
                          struct task *task)
{
    struct type *wanted = id == UNKNOWN ? NULL : met_type(recording, id);
    if (wanted)
        return vector_push(types, wanted);
    pointer_map seen CLEANUP(map_free) = {0};
    if (!recording_timeline(recording, task))
        return false;
    wanted = add_sampled_types(recording, id, &seen, types, task);
    if (!task_ok(task))
        return false;
    if (wanted) {
        types->count = 0;
        return vector_push(types, wanted);
    }
    for (size_t i = 0; i < recording->dsos.all.count; i++)
        if (!add_named_types(recording->dsos.all.items[i], name, &seen, types, task))
            return false;
    return task_ok(task);
}
