// Arithmetic on symbolic values. Constants fold into offsets, and one sum is one node wherever it is computed.
#include "dataflow/function.h"

struct value value_new(struct function *function, struct node node)
{
    node.step = function->current_step;
    return (struct value){vector_push(&function->nodes, node) ? function->nodes.count - 1 : NODE_UNKNOWN, 0};
}

static uint32_t shared_node(struct function *function, struct node node, int64_t distinction)
{
    struct sum_key key = {(uint64_t)node.a.node << 32 | node.b.node, distinction};
    struct sum_entry *entry = map_put(&function->sums, &key);
    if (entry && !entry->node)
        entry->node = value_new(function, node).node;
    return entry ? entry->node : NODE_UNKNOWN;
}

struct value value_contents(struct function *function, struct value place)
{
    return (struct value){shared_node(function, (struct node){.kind = KIND_CONTENTS, .a = place}, place.offset), 0};
}

// A node times a factor.
struct scaled_node {
    uint32_t node;
    int64_t scale;
};

static struct scaled_node term_of(const struct function *function, uint32_t index, int64_t scale)
{
    const struct node *node = &function->nodes.items[index];
    if (node->kind == KIND_SUM && node->a.node == NODE_CONSTANT)
        return (struct scaled_node){node->b.node, times(node->scale, scale)};
    return (struct scaled_node){index, scale};
}

static uint32_t sum_node(struct function *function, uint32_t base, struct scaled_node term)
{
    if (!term.scale)
        return base;
    if (base == NODE_CONSTANT && term.scale == 1)
        return term.node;
    return shared_node(function,
                       (struct node){.kind = KIND_SUM, .a = {base, 0}, .b = {term.node, 0}, .scale = term.scale},
                       term.scale);
}

struct value value_sum(struct function *function, struct value a, struct value b, int64_t scale)
{
    int64_t offset = plus(a.offset, times(b.offset, scale));
    if (b.node == NODE_CONSTANT)
        return (struct value){a.node, offset};
    struct scaled_node first = term_of(function, a.node, 1), second = term_of(function, b.node, scale);
    if (first.node == second.node) {
        first.scale = plus(first.scale, second.scale);
        return (struct value){sum_node(function, NODE_CONSTANT, first), offset};
    }
    if (a.node != NODE_CONSTANT && second.scale == 1 && (first.scale != 1 || second.node < first.node))
        return (struct value){sum_node(function, second.node, first), offset};
    return (struct value){sum_node(function, a.node, second), offset};
}

struct value value_product(struct function *function, struct value a, struct value b)
{
    if (a.node == NODE_CONSTANT)
        return value_sum(function, constant(0), b, a.offset);
    if (b.node == NODE_CONSTANT)
        return value_sum(function, constant(0), a, b.offset);
    return value_new(function, (struct node){.kind = KIND_PRODUCT, .a = a, .b = b});
}

static uint64_t shifted(uint64_t number, int64_t shift)
{
    return shift >= 64 || shift <= -64 ? 0 : shift >= 0 ? number << shift : number >> -shift;
}

// A left shift that keeps at least the low 32 bits of its result only scales an index.
static bool only_scales(int shift, uint64_t mask)
{
    uint64_t kept = shifted(mask, -shift);
    return shift >= 0 && shift < 63 && mask >= 0x80000000 && (kept & 1) && !(kept & (kept + 1));
}

struct value value_bits(struct function *function, struct value a, int shift, uint64_t mask)
{
    if (a.node == NODE_CONSTANT)
        return constant((int64_t)(shifted(a.offset, shift) & mask));
    if (only_scales(shift, mask))
        return value_sum(function, constant(0), a, 1LL << shift);
    if (is_on_stack(function, a) && !shift && mask >> 31)
        return (struct value){NODE_ALIGNED_STACK, 0};

    // Two shifts or masks in a row are one.
    struct node *node = node_of(function, a);
    struct scaled_node term = term_of(function, a.node, 1);
    if (node->kind == KIND_BITS && !a.offset) {
        node->is_narrowed = true;
        mask &= shifted(node->mask, shift);
        shift += (int)node->scale;
        a = node->a;
    } else if (shift < 0 && term.scale > 1 && !(term.scale & (term.scale - 1)) && !(a.offset % term.scale)) {
        int earlier_shift = __builtin_ctzll(term.scale);
        return value_bits(function, (struct value){term.node, a.offset / term.scale}, shift + earlier_shift,
                          mask & shifted(~low_bits(earlier_shift), shift));
    }
    if (shift <= -64 || shift >= 64)
        return constant(0);
    return value_new(function, (struct node){.kind = KIND_BITS, .a = a, .scale = shift, .mask = mask});
}

struct value value_shift(struct function *function, struct value a, int shift, uint64_t width)
{
    return value_bits(function, a, shift, shifted(width, shift) & width);
}

struct value value_or(struct function *function, struct value a, struct value b, uint64_t mask)
{
    if (b.node == NODE_CONSTANT) {
        mask |= b.offset;
        b = constant(0);
        if (a.node == NODE_CONSTANT)
            return constant((int64_t)(a.offset | mask));
        if (!mask)
            return a;
    }
    return value_new(function, (struct node){.kind = KIND_OR, .a = a, .b = b, .mask = mask});
}
