#include "counts/known_types.h"

#include "counts/sample_counts.h"
#include "symbols/dso.h"

bool recording_met_type(struct recording *recording, int64_t id, struct known_type *found)
{
    vector_each (dso, &recording->dsos.all) {
        found->analysis = (*dso)->cached ? (*dso)->cached->analysis : NULL;
        if (found->analysis && (found->type = layout_met_type(found->analysis, id)))
            return true;
    }
    return false;
}

static void add_once(struct known_type known, pointer_map *seen, known_types *types)
{
    int64_t id = layout_type_id(known.type);
    if (!pointer_map_get(seen, id) && pointer_map_set(seen, id, known.type))
        (void)vector_push(types, known);
}

static bool add_sampled_types(struct recording *recording, pointer_map *seen, known_types *types, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &data_type_counts, task);
    struct known_type known;
    if (!counts)
        return false;
    rows_each (const struct data_type_count, count, counts)
        if (count->typing->type && recording_met_type(recording, count->typing->type_id, &known))
            add_once(known, seen, types);
    return true;
}

static bool add_named_types(struct dso *dso, const char *name, pointer_map *seen, known_types *types, struct task *task)
{
    if (!dso->has_code && !dso->anchor_symbol && dso->kind != DSO_KERNEL)
        return true;
    if (!dso_open(dso, task) || !dso->cached || !dso->has_dwarf)
        return task_ok(task);
    struct analysis *analysis = cached_binary_analysis(dso->cached);
    type_list found AUTO_FREE = {0};
    if (!analysis || !layout_named_types(analysis, name, &found, task))
        return false;
    vector_each (type, &found)
        add_once((struct known_type){analysis, *type}, seen, types);
    return true;
}

bool recording_find_types(struct recording *recording, const char *name, int64_t id, known_types *types,
                          struct task *task)
{
    struct known_type known;
    if (id != UNKNOWN && recording_met_type(recording, id, &known) && layout_has_name(known.type))
        return vector_push(types, known);
    pointer_map seen CLEANUP(map_free) = {0};
    if (!recording_timeline(recording, task) || !add_sampled_types(recording, &seen, types, task))
        return false;
    if (id != UNKNOWN && recording_met_type(recording, id, &known)) {
        bool is_listed = layout_has_name(known.type) || pointer_map_get(&seen, layout_type_id(known.type));
        types->count = 0;
        return !is_listed || vector_push(types, known);
    }
    for (size_t i = 0; i < recording->dsos.all.count; i++)
        if (!add_named_types(recording->dsos.all.items[i], name, &seen, types, task))
            return false;
    return task_ok(task);
}
