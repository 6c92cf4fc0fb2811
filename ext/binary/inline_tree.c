#include "binary/inline_tree.h"

#include <dwarf.h>

enum { DEEPEST_SCOPE = 1024 };

struct scope_range {
    uint64_t start, end;
    uint32_t scope;     // its position in `scopes`
    uint32_t enclosing; // the nearest earlier range that covers this one's start, counted from 1
};

struct inline_tree {
    struct inline_scope *scopes; // a call comes after those around it
    struct {
        struct scope_range *items; // by start
        size_t count;
    } ranges;
};

struct scope_walk {
    VECTOR(struct inline_scope) scopes;
    VECTOR(struct scope_range) ranges;
};

static void add_scope(struct scope_walk *walk, Dwarf_Die *die, uint32_t depth)
{
    size_t earlier_ranges = walk->ranges.count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start < end && !vector_push(&walk->ranges, (struct scope_range){start, end, walk->scopes.count}))
            return;
    if (walk->ranges.count > earlier_ranges)
        (void)vector_push(&walk->scopes, (struct inline_scope){*die, depth});
}

static void add_inlined_calls(struct scope_walk *walk, Dwarf_Die *parent, uint32_t depth, int nesting)
{
    die_each_child (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_call = tag == DW_TAG_inlined_subroutine;
        if (is_call)
            add_scope(walk, &child, depth + 1);
        if ((is_call || tag == DW_TAG_lexical_block) && nesting < DEEPEST_SCOPE)
            add_inlined_calls(walk, &child, depth + is_call, nesting + 1);
    }
}

// The last of the first `count` ranges that covers an address, counted from 1. They start at or before it.
static size_t last_covering(const struct scope_range *ranges, size_t count, uint64_t address)
{
    while (count && address >= ranges[count - 1].end)
        count = ranges[count - 1].enclosing;
    return count;
}

// NULL when memory runs out.
static struct inline_tree *read_tree(struct arena *arena, Dwarf_Die *function)
{
    struct scope_walk walk = {0};
    add_scope(&walk, function, 0);
    add_inlined_calls(&walk, function, 0, 0);
    vector_sort_by(&walk.ranges, start);
    for (size_t i = 0; i < walk.ranges.count; i++)
        walk.ranges.items[i].enclosing = last_covering(walk.ranges.items, i, walk.ranges.items[i].start);
    struct inline_tree tree = {
        arena_copy(arena, walk.scopes.items, walk.scopes.count * vector_item_size(&walk.scopes)),
        {arena_copy(arena, walk.ranges.items, walk.ranges.count * vector_item_size(&walk.ranges)), walk.ranges.count}};
    vector_free(&walk.scopes);
    vector_free(&walk.ranges);
    return memory_failed() ? NULL : arena_copy(arena, &tree, sizeof tree);
}

static const struct inline_tree *tree_at(struct debug_info *info, uint64_t address)
{
    Dwarf_Die function;
    if (!debug_info_function_at(info, address, &function))
        return NULL;
    struct inline_tree *tree = pointer_map_get(&info->inline_trees, (uintptr_t)function.addr);
    if (!tree) {
        tree = read_tree(&info->arena, &function);
        pointer_map_set(&info->inline_trees, (uintptr_t)function.addr, tree);
    }
    return tree;
}

// Keeps the chain in the reverse order of the tree's scopes. Ranges nearly always come in that order.
static void insert_scope(inline_chain *chain, struct inline_scope *scope)
{
    if (!vector_push(chain, scope))
        return;
    size_t at = chain->count - 1;
    for (; at && chain->items[at - 1] < scope; at--)
        chain->items[at] = chain->items[at - 1];
    chain->items[at] = scope;
}

// Compilers let the ranges of sibling calls overlap. The later one is taken.
static void keep_one_of_each_depth(inline_chain *chain)
{
    size_t kept = 0;
    vector_each (scope, chain)
        if (!kept || (*scope)->depth < chain->items[kept - 1]->depth)
            chain->items[kept++] = *scope;
    chain->count = kept;
}

void inline_chain_at(struct debug_info *info, uint64_t address, inline_chain *chain)
{
    const struct inline_tree *tree = tree_at(info, address);
    if (!tree)
        return;
    const struct scope_range *ranges = tree->ranges.items;
    size_t position = last_covering(ranges, vector_count_up_to(&tree->ranges, start, address), address);
    while (position) {
        const struct scope_range *range = &ranges[position - 1];
        insert_scope(chain, &tree->scopes[range->scope]);
        position = last_covering(ranges, range->enclosing, address);
    }
    keep_one_of_each_depth(chain);
}
