#include "dataflow/bases.h"

enum { NOT_ASKED, IS_POINTER, MAY_BE_NUMBER };
enum { DEEPEST_SEARCH = 64 };

bool bases_open(struct bases *bases, struct function *function)
{
    *bases = (struct bases){function, memory_zeroed(function->nodes.count, 1)};
    return bases->states;
}

void bases_close(struct bases *bases)
{
    free(bases->states);
}

// Whether it only rounds its operand, or changes a tag in the low bits.
static bool keeps_high_bits(const struct function *function, const struct node *node)
{
    enum { LARGEST_ALIGNMENT = 1 << 21 };
    if (node->kind == KIND_OR)
        return node->b.node == NODE_CONSTANT && node->mask < LARGEST_ALIGNMENT;
    return node->kind == KIND_BITS && !node->scale &&
           (~node->mask & low_bits(function->word_size * 8)) < LARGEST_ALIGNMENT;
}

static bool is_pointer(struct bases *bases, uint32_t index, unsigned depth);

static bool has_pointer_input(struct bases *bases, const struct node *merge, unsigned depth)
{
    const struct function *function = bases->function;
    const struct basic_block *block = &function->blocks.items[merge->block];
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *other = &function->blocks.items[*from];
        if (is_live_edge(other, block) && is_pointer(bases, value_in(function, other->exit, merge->cell).node, depth))
            return true;
    }
    return false;
}

static bool find_if_pointer(struct bases *bases, uint32_t index, unsigned depth)
{
    struct function *function = bases->function;
    const struct node *node = &function->nodes.items[index];
    const struct knowledge *knowledge = knowledge_of(function, index);
    if (index <= NODE_CONSTANT || index == NODE_ENTRY + REGISTER_PER_CPU || (knowledge && knowledge->is_per_cpu_offset))
        return false;
    struct views views;
    views_of(function, (struct value){index, 0}, node->step, &views);
    if (views.count || node->is_dereferenced)
        return true;
    if (node->kind == KIND_MERGE)
        return has_pointer_input(bases, node, depth);
    if (node->kind == KIND_SELECT || (node->kind == KIND_SUM && node->scale == 1))
        return is_pointer(bases, node->a.node, depth) || is_pointer(bases, node->b.node, depth);
    if (node->kind == KIND_SUM && node->scale == -1 && is_pointer(bases, node->b.node, depth))
        return false;
    return (node->kind == KIND_SUM || keeps_high_bits(function, node)) && is_pointer(bases, node->a.node, depth);
}

static bool is_pointer(struct bases *bases, uint32_t index, unsigned depth)
{
    if (bases->states[index] == NOT_ASKED && depth < DEEPEST_SEARCH) {
        bases->states[index] = MAY_BE_NUMBER; // what a loop finds
        if (find_if_pointer(bases, index, depth + 1))
            bases->states[index] = IS_POINTER;
    }
    return bases->states[index] == IS_POINTER;
}

// The value with which a loop, or the first path to a merge, starts.
static uint32_t first_input(const struct function *function, const struct node *merge)
{
    const struct basic_block *block = &function->blocks.items[merge->block];
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *other = &function->blocks.items[*from];
        if (is_live_edge(other, block) && other->order < block->order)
            return value_in(function, other->exit, merge->cell).node;
    }
    return NODE_UNKNOWN;
}

// What a pointer was before any arithmetic.
static uint32_t root_of(struct bases *bases, uint32_t index)
{
    for (unsigned depth = 0; depth < DEEPEST_SEARCH; depth++) {
        const struct node *node = &bases->function->nodes.items[index];
        if (node->kind == KIND_MERGE)
            index = first_input(bases->function, node);
        else if (node->kind == KIND_SUM && node->scale == 1 && !is_pointer(bases, node->a.node, 0))
            index = node->b.node;
        else if (node->kind == KIND_SUM || keeps_high_bits(bases->function, node))
            index = node->a.node;
        else
            break;
    }
    return index;
}

// A loop over two buffers may step one pointer, `p`, and reach the other buffer as `p + (q - p)`. Gives `q`, or 0.
static uint32_t other_buffer(struct bases *bases, uint32_t pointer, uint32_t distance)
{
    const struct node *node = &bases->function->nodes.items[distance];
    for (unsigned depth = 0; node->kind == KIND_MERGE && depth < DEEPEST_SEARCH; depth++)
        node = &bases->function->nodes.items[first_input(bases->function, node)];
    if (node->kind != KIND_SUM || node->scale != -1 || node->a.node == NODE_CONSTANT)
        return 0;
    return root_of(bases, node->b.node) == root_of(bases, pointer) ? node->a.node : 0;
}

static bool is_number(const struct function *function, uint32_t index)
{
    const struct node *node = &function->nodes.items[index];
    const struct knowledge *knowledge = knowledge_of(function, index);
    if (index == NODE_ENTRY + REGISTER_PER_CPU || (knowledge && knowledge->is_per_cpu_offset))
        return true;
    switch (node->kind) {
    case KIND_PRODUCT: return true;
    case KIND_LOAD: return node->size < function->word_size;
    case KIND_SUM: return node->a.node == NODE_CONSTANT;
    case KIND_BITS: return !keeps_high_bits(function, node);
    default: return false;
    }
}

static unsigned bases_of_sum(struct bases *bases, uint32_t a, uint32_t b, uint32_t found[2])
{
    bool a_points = is_pointer(bases, a, 0);
    bool b_points = is_pointer(bases, b, 0);
    found[0] = other_buffer(bases, a, b);
    if (!found[0])
        found[0] = other_buffer(bases, b, a);
    if (found[0] && is_pointer(bases, found[0], 0))
        return 1;
    unsigned count = 0;
    if (a_points || !(b_points || is_number(bases->function, a)))
        found[count++] = a;
    if (b_points || !(a_points || is_number(bases->function, b)))
        found[count++] = b;
    return count;
}

unsigned bases_of(struct bases *bases, uint32_t index, uint32_t found[2])
{
    const struct node *node = &bases->function->nodes.items[index];
    if (node->kind == KIND_SUM && node->scale == 1)
        return bases_of_sum(bases, node->a.node, node->b.node, found);
    found[0] = node->a.node;
    if (node->kind == KIND_SUM)
        return node->a.node != NODE_CONSTANT;
    return keeps_high_bits(bases->function, node);
}
