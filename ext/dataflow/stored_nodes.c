#include "dataflow/stored_nodes.h"

// Between a call and the store of its result.
enum { MOST_MERGES = 2 };

// `reached` says how many more merges have been followed back from each node.
static void add_inputs(struct stored_nodes *stored, const struct function *function, uint32_t index, unsigned merges,
                       uint8_t *reached)
{
    const struct node *merge = &function->nodes.items[index];
    if (merge->kind != KIND_MERGE || reached[index] >= merges)
        return;
    bool is_new = !reached[index];
    reached[index] = merges;
    const struct basic_block *block = &function->blocks.items[merge->block];
    uint32_t last = NODE_UNSET;
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *before = &function->blocks.items[*from];
        uint32_t input = value_in(function, before->exit, merge->cell).node;
        if (!is_live_edge(before, block) || input == last)
            continue;
        last = input;
        if (is_new)
            (void)vector_push(&stored->merges, (struct node_pair){input, index});
        add_inputs(stored, function, input, merges - 1, reached);
    }
}

bool stored_nodes_open(struct stored_nodes *stored, const struct function *function)
{
    uint8_t *reached AUTO_FREE = memory_zeroed(function->nodes.count, sizeof *reached);
    for (uint32_t i = 0; reached && i < function->uses.count; i++) {
        const struct use *use = &function->uses.items[i];
        if (use->kind == USE_STORE && vector_push(&stored->stores, (struct node_pair){use->value.node, i}))
            add_inputs(stored, function, use->value.node, MOST_MERGES, reached);
    }
    return vector_sort_by(&stored->stores, node) && vector_sort_by(&stored->merges, node) && !memory_failed();
}

void stored_nodes_close(struct stored_nodes *stored)
{
    vector_free(&stored->stores);
    vector_free(&stored->merges);
}

static void add_stores(const struct stored_nodes *stored, uint32_t node, unsigned merges, use_positions *uses)
{
    const node_pairs *stores = &stored->stores;
    for (size_t at = vector_count_up_to(stores, node, node); at && stores->items[at - 1].node == node; at--)
        (void)vector_push(uses, stores->items[at - 1].other);
    if (!merges)
        return;
    const node_pairs *inputs = &stored->merges;
    uint32_t last = NODE_UNSET;
    for (size_t at = vector_count_up_to(inputs, node, node); at && inputs->items[at - 1].node == node; at--) {
        uint32_t merge = inputs->items[at - 1].other;
        if (merge != last)
            add_stores(stored, merge, merges - 1, uses);
        last = merge;
    }
}

void stored_nodes_find(const struct stored_nodes *stored, uint32_t node, use_positions *uses)
{
    add_stores(stored, node, MOST_MERGES, uses);
    numbers_sort(uses);
    size_t kept = 0;
    vector_each (use, uses)
        if (!kept || uses->items[kept - 1] != *use)
            uses->items[kept++] = *use;
    uses->count = kept;
}
