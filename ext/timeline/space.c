#include "timeline/space.h"

struct sort_item {
    uint64_t key;
    size_t index;
};

static bool sort_by_range(struct layer *layer)
{
    LOCAL_VECTOR(struct sort_item, order);
    LOCAL_VECTOR(struct mapping, sorted);
    if (!vector_reserve(&order, layer->mappings.count) || !vector_reserve(&sorted, layer->mappings.count))
        return false;
    for (; order.count < layer->mappings.count; order.count++)
        order.items[order.count] = (struct sort_item){layer->mappings.items[order.count].end, order.count};
    if (!vector_sort_by(&order, key))
        return false;
    vector_each (item, &order)
        item->key = layer->mappings.items[item->index].start;
    if (!vector_sort_by(&order, key))
        return false;
    vector_each (item, &order)
        sorted.items[sorted.count++] = layer->mappings.items[item->index];
    if (sorted.count)
        memcpy(layer->mappings.items, sorted.items, sorted.count * sizeof *sorted.items);
    return true;
}

bool layer_finish(struct layer *layer)
{
    for (size_t i = 0; i < layer->mappings.count; i++)
        layer->mappings.items[i].order = i;
    if (!sort_by_range(layer))
        return false;
    vector_each (mapping, &layer->mappings) {
        struct mapping_run *last = layer->runs.count ? vector_last(&layer->runs) : NULL;
        if (layer->runs.count && last->start == mapping->start && last->end == mapping->end) {
            last->count++;
            continue;
        }
        uint32_t longer = layer->runs.count;
        while (longer && layer->runs.items[longer - 1].end <= mapping->end)
            longer = layer->runs.items[longer - 1].longer;
        if (!vector_push(&layer->runs, (struct mapping_run){mapping->start, mapping->end,
                                                            mapping - layer->mappings.items, 1, longer}))
            return false;
    }
    return true;
}

void space_free(struct space *space)
{
    for (int kind = 0; kind < LAYER_COUNT; kind++) {
        vector_free(&space->layers[kind].mappings);
        vector_free(&space->layers[kind].runs);
    }
    vector_free(&space->code_changes);
}

static void raise_to(uint64_t *bound, uint64_t value)
{
    *bound = value > *bound ? value : *bound;
}

static void lower_to(uint64_t *bound, uint64_t value)
{
    *bound = value < *bound ? value : *bound;
}

// The newest mapping at the address, and in `until` the last moment before there is a newer one.
static void find_in_layer(const struct layer *layer, uint64_t address, uint64_t moment, uint64_t *until,
                          struct mapping_hit *hit)
{
    size_t position = vector_count_up_to(&layer->runs, start, address);
    if (position < layer->runs.count)
        lower_to(&hit->high, layer->runs.items[position].start - 1);
    while (position) {
        const struct mapping_run *run = &layer->runs.items[position - 1];
        if (run->end <= address) {
            raise_to(&hit->low, run->end);
            position = run->longer;
            continue;
        }
        position--;
        raise_to(&hit->low, run->start);
        lower_to(&hit->high, run->end - 1);
        const struct mapping *mappings = &layer->mappings.items[run->first];
        size_t earlier = count_up_to(mappings, run->count, sizeof *mappings, moment);
        if (earlier < run->count)
            lower_to(until, mappings[earlier].moment - 1);
        if (earlier && (!hit->mapping || mappings[earlier - 1].order > hit->mapping->order))
            hit->mapping = &mappings[earlier - 1];
    }
}

struct mapping_hit space_find(const struct space *space, enum layer_kind kind, uint64_t address, uint64_t moment)
{
    struct mapping_hit hit = {space, NULL, 0, UINT64_MAX, 0, UINT64_MAX};
    if (!space)
        return hit;
    find_in_layer(&space->layers[kind], address, moment, &hit.until, &hit);
    if (hit.mapping)
        hit.since = hit.mapping->moment;
    for (uint64_t unused = 0; !hit.mapping && space->parent; space = space->parent)
        find_in_layer(&space->parent->layers[kind], address, space->birth, &unused, &hit);
    return hit;
}
