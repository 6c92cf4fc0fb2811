#include "timeline/layer.h"

enum { MOST_COVERING_NODES = 2 * 64 };

static bool find_cuts(struct layer *layer)
{
    if (!vector_reserve(&layer->cuts, 2 * layer->mappings.count))
        return false;
    uint64_t *cuts = layer->cuts.items;
    vector_each (mapping, &layer->mappings) {
        cuts[layer->cuts.count++] = mapping->start;
        cuts[layer->cuts.count++] = mapping->end;
    }
    if (!numbers_sort(&layer->cuts))
        return false;
    size_t distinct = 1;
    for (size_t i = 1; i < layer->cuts.count; i++)
        if (cuts[i] != cuts[distinct - 1])
            cuts[distinct++] = cuts[i];
    layer->cuts.count = distinct;
    return true;
}

// The address must not be below the first cut.
static size_t leaf_of(const struct layer *layer, uint64_t address)
{
    return layer->cuts.count + numbers_count_up_to(&layer->cuts, address) - 1;
}

// Climbs from both ends of the mapping's leaves, and takes each node whose sibling lies outside. Returns how many.
static size_t find_covering_nodes(const struct layer *layer, const struct mapping *mapping, size_t *nodes)
{
    size_t count = 0;
    size_t first = leaf_of(layer, mapping->start), end = leaf_of(layer, mapping->end);
    for (; first < end; first /= 2, end /= 2) {
        if (first % 2)
            nodes[count++] = first++;
        if (end % 2)
            nodes[count++] = --end;
    }
    return count;
}

// A counting sort by node. Each list is filled from its end, which leaves `list_starts` at the starts.
bool layer_finish(struct layer *layer)
{
    if (!layer->mappings.count)
        return true;
    if (!find_cuts(layer))
        return false;
    size_t node_count = 2 * layer->cuts.count, nodes[MOST_COVERING_NODES];
    size_t *starts = layer->list_starts = memory_zeroed(node_count + 1, sizeof *starts);
    if (!starts)
        return false;
    vector_each (mapping, &layer->mappings)
        for (size_t i = find_covering_nodes(layer, mapping, nodes); i--;)
            starts[nodes[i]]++;
    for (size_t node = 1; node <= node_count; node++)
        starts[node] += starts[node - 1];
    layer->lists = memory_zeroed(starts[node_count] + 1, sizeof *layer->lists);
    if (!layer->lists)
        return false;
    for (size_t position = layer->mappings.count; position--;)
        for (size_t i = find_covering_nodes(layer, &layer->mappings.items[position], nodes); i--;)
            layer->lists[--starts[nodes[i]]] = position;
    return true;
}

void layer_free(struct layer *layer)
{
    vector_free(&layer->mappings);
    vector_free(&layer->cuts);
    free(layer->list_starts);
    free(layer->lists);
}

// The first of the sorted positions that is at least `wanted`, or else `end`.
static const uint32_t *first_from(const uint32_t *first, const uint32_t *end, size_t wanted)
{
    while (first < end) {
        const uint32_t *middle = first + (end - first) / 2;
        if (*middle < wanted)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const struct mapping *layer_find(const struct layer *layer, uint64_t address, size_t visible, struct mapping_hit *hit)
{
    if (!layer->lists)
        return NULL;
    const uint64_t *cuts = layer->cuts.items;
    size_t passed = numbers_count_up_to(&layer->cuts, address);
    if (passed < layer->cuts.count && cuts[passed] - 1 < hit->high)
        hit->high = cuts[passed] - 1;
    if (!passed)
        return NULL;
    if (cuts[passed - 1] > hit->low)
        hit->low = cuts[passed - 1];
    const struct mapping *mappings = layer->mappings.items, *next = NULL;
    for (size_t node = layer->cuts.count + passed - 1; node; node /= 2) {
        const uint32_t *first = layer->lists + layer->list_starts[node];
        const uint32_t *end = layer->lists + layer->list_starts[node + 1];
        const uint32_t *later = first_from(first, end, visible);
        if (later > first && (!hit->mapping || &mappings[later[-1]] > hit->mapping))
            hit->mapping = &mappings[later[-1]];
        if (later < end && (!next || &mappings[*later] < next))
            next = &mappings[*later];
    }
    return next;
}
