#include "timeline/jit_maps.h"

#include "symbols/jit.h"

struct dso *jit_map_dso(struct mapping_records *mappings, int64_t pid)
{
    struct dso *dso = pointer_map_get(&mappings->dsos, pid);
    if (dso)
        return dso;
    LOCAL_TEXT(path);
    LOCAL_TEXT(name);
    text_format(&path, JIT_MAP_PATH, pid);
    text_format(&name, "[JIT] tid %" PRId64, pid);
    dso = dso_set_add(mappings->timeline->dsos, DSO_JIT_MAP, text_string(&path), text_string(&name));
    if (dso)
        dso->jit_pid = pid;
    return pointer_map_set(&mappings->dsos, pid, dso) ? dso : NULL;
}

static size_t count_ancestors(const struct dso *map)
{
    size_t count = 0;
    for (; map->parent_map; map = map->parent_map)
        count++;
    return count;
}

// A forked process that writes a map of its own compiles into the memory that it inherited.
static void inherit_jit_map(struct mapping_records *mappings, struct space *space)
{
    enum { MOST_ANCESTORS = 16 };
    struct dso *inherited = space->jit_map = space->parent ? space->parent->jit_map : NULL;
    if (!inherited || space->ends_in_exec || !jit_map_exists(inherited, space->pid))
        return;
    struct dso *own = space->jit_map = jit_map_dso(mappings, space->pid);
    if (!own || own->has_code)
        return;
    dso_note_code(own, &(struct mapping){.pid = space->pid});
    if (count_ancestors(inherited) < MOST_ANCESTORS)
        own->parent_map = inherited;
}

static void note_anonymous_code(struct space *space)
{
    vector_each (mapping, &space->layers[LAYER_MAPPED].mappings) {
        if (!mapping->is_code || !mapping->is_anonymous)
            continue;
        dso_note_code(mapping->dso, mapping);
        (void)vector_push(&mapping->dso->anonymous_code, (struct code_span){mapping->start, mapping->end});
        if (!space->jit_map)
            space->jit_map = mapping->dso;
    }
}

void space_choose_jit_map(struct mapping_records *mappings, struct space *space)
{
    inherit_jit_map(mappings, space);
    note_anonymous_code(space);
}
