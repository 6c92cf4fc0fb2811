#include "timeline/space.h"

enum { LEAST_LONG_CHAIN = 8 };

// A chain goes on through the child that has most descendants. A look-up then leaves one chain for another only where
// the family at least doubles, and no mapping is in two lineages.
struct family {
    size_t descendants;
    struct space *heir;
    size_t chain_length; // from here down, by heirs
};

static void find_heirs(const space_list *spaces, struct family *families)
{
    for (size_t id = spaces->count; id--;) {
        struct space *space = spaces->items[id];
        if (!space->parent)
            continue;
        struct family *own = &families[id], *parent = &families[space->parent->id];
        parent->descendants += own->descendants + 1;
        if (!parent->heir || own->descendants > families[parent->heir->id].descendants) {
            parent->heir = space;
            parent->chain_length = own->chain_length + 1;
        }
    }
}

static size_t count_mapped_by(const struct layer *layer, uint64_t moment)
{
    return vector_count_up_to(&layer->mappings, moment, moment);
}

static bool found_lineage(struct space *founder, const struct family *families, enum layer_kind kind)
{
    if (!founder->lineage)
        founder->lineage = memory_zeroed(LAYER_COUNT, sizeof *founder->lineage);
    if (!founder->lineage)
        return false;
    struct layer *lineage = &founder->lineage[kind];
    for (struct space *heir = families[founder->id].heir; heir; heir = families[heir->id].heir) {
        const struct layer *handed_down = &heir->parent->layers[kind];
        size_t count = count_mapped_by(handed_down, heir->birth);
        for (size_t i = 0; i < count; i++)
            if (!vector_push(&lineage->mappings, handed_down->mappings.items[i]))
                return false;
        heir->founder = founder;
        heir->inherited[kind] = lineage->mappings.count;
    }
    return layer_finish(lineage);
}

bool spaces_finish_layer(const space_list *spaces, enum layer_kind kind)
{
    struct family *families AUTO_FREE = memory_zeroed(spaces->count + 1, sizeof *families);
    if (!families)
        return false;
    find_heirs(spaces, families);
    vector_each (item, spaces) {
        struct space *space = *item;
        if (!layer_finish(&space->layers[kind]))
            return false;
        bool starts_long_chain = !space->founder && families[space->id].chain_length >= LEAST_LONG_CHAIN;
        if (starts_long_chain && !found_lineage(space, families, kind))
            return false;
    }
    return true;
}

void space_free(struct space *space)
{
    for (int kind = 0; kind < LAYER_COUNT; kind++) {
        layer_free(&space->layers[kind]);
        if (space->lineage)
            layer_free(&space->lineage[kind]);
    }
    free(space->lineage);
    vector_free(&space->code_changes);
}

struct mapping_hit space_find(const struct space *space, enum layer_kind kind, uint64_t address, uint64_t moment)
{
    struct mapping_hit hit = {space, NULL, 0, UINT64_MAX, 0, UINT64_MAX};
    if (!space)
        return hit;
    const struct layer *layer = &space->layers[kind];
    const struct mapping *next = layer_find(layer, address, count_mapped_by(layer, moment), &hit);
    if (next)
        hit.until = next->moment - 1;
    if (hit.mapping)
        hit.since = hit.mapping->moment;
    while (!hit.mapping && space->parent) {
        if (space->founder) {
            layer_find(&space->founder->lineage[kind], address, space->inherited[kind], &hit);
            space = space->founder;
        } else {
            layer = &space->parent->layers[kind];
            layer_find(layer, address, count_mapped_by(layer, space->birth), &hit);
            space = space->parent;
        }
    }
    return hit;
}
