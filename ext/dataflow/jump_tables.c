// Reads the tables that switch statements and computed gotos jump through.
#include "dataflow/function.h"

enum { MOST_ENTRIES = 4096, BLOCKS_TO_COMPARISON = 3 };

struct table_shape {
    uint64_t address, count; // the count is 0 if no comparison bounds the index
    const struct node *load;
    bool is_relative;
    uint64_t base; // a relative entry's target is base + entry * scale
    int64_t scale;
};

// Splits a value into an address in the binary and a scaled node.
static bool split_address(const struct function *function, struct value value, uint64_t *address, uint32_t *index,
                          int64_t *scale)
{
    const struct node *node = node_of(function, value);
    bool is_sum = node->kind == KIND_SUM && (node->a.node == NODE_ADDRESS || node->a.node == NODE_CONSTANT);
    *index = is_sum ? node->b.node : value.node;
    *scale = is_sum ? node->scale : 1;
    return value_address(function, (struct value){is_sum ? node->a.node : NODE_CONSTANT, value.offset}, address);
}

static const struct operation *last_comparison(const struct function *function, uint32_t jump, const struct step **step)
{
    const struct basic_block *block = &function->blocks.items[function->steps.items[jump].block];
    for (unsigned i = 0; i < BLOCKS_TO_COMPARISON; i++) {
        for (uint32_t at = block->end; at-- > block->first;) {
            *step = &function->steps.items[at];
            const struct operation *comparison = step_operation(function, *step, OP_COMPARE);
            if (comparison && comparison->constant)
                return comparison;
        }
        const struct basic_block *earliest = block;
        block_each_edge (from, function, block, PREDECESSORS) {
            const struct basic_block *other = &function->blocks.items[*from];
            earliest = is_live_edge(other, block) && other->order < earliest->order ? other : earliest;
        }
        block = earliest;
    }
    return NULL;
}

static bool find_shape(const struct function *function, const struct jump *jump, struct table_shape *shape)
{
    uint32_t entry = jump->target.node, index;
    int64_t entry_size;
    *shape =
        (struct table_shape){.is_relative = node_of(function, jump->target)->kind != KIND_LOAD || jump->target.offset};
    if (shape->is_relative && !split_address(function, jump->target, &shape->base, &entry, &shape->scale))
        return false;
    shape->load = &function->nodes.items[entry];
    if (shape->load->kind != KIND_LOAD || !shape->load->size || shape->load->size > 8 ||
        !split_address(function, shape->load->a, &shape->address, &index, &entry_size))
        return false;

    const struct step *step;
    const struct operation *comparison = last_comparison(function, jump->step, &step);
    if (comparison && step->data.node == index) // the lowest case was subtracted, and folded into the address
        shape->address -= times(step->data.offset, entry_size);
    if (comparison && (shape->is_relative || step->data.node == index))
        shape->count = (uint64_t)comparison->constant + 1;
    else if (function->nodes.items[index].kind == KIND_BITS)
        shape->count = function->nodes.items[index].mask + 1;
    return shape->count || !shape->is_relative;
}

static uint32_t entry_target(struct function *function, const struct table_shape *shape, uint64_t position)
{
    unsigned size = shape->load->size;
    uint64_t address = shape->address + position * size;
    struct stored_pointer pointer;
    if (!shape->is_relative)
        return binary_pointer(function->binary, address, &pointer) ? step_at(function, pointer.value) : NO_STEP;
    struct bytes bytes = binary_bytes(function->binary, address);
    if (bytes.size < size)
        return NO_STEP;
    uint64_t entry = load_unsigned(bytes.data, size, function->binary->big_endian);
    bool is_signed = shape->load->is_signed || size == function->word_size;
    return step_at(function,
                   shape->base + times(is_signed ? sign_extend(entry, size * 8) : (int64_t)entry, shape->scale));
}

// Returns the table's number, counted from 1, or 0.
static uint32_t read_table(struct function *function, const struct table_shape *shape)
{
    vector_each (table, &function->tables)
        if (table->address == shape->address)
            return table - function->tables.items + 1;
    struct jump_table table = {shape->address, function->table_steps.count, 0};
    for (uint64_t i = 0; i < MOST_ENTRIES && (!shape->count || i < shape->count); i++) {
        uint32_t target = entry_target(function, shape, i);
        if (target == NO_STEP && !shape->count)
            break;
        bool is_repeat = table.count && *vector_last(&function->table_steps) == target;
        if (target != NO_STEP && !is_repeat && vector_push(&function->table_steps, target))
            table.count++;
    }
    return table.count && vector_push(&function->tables, table) ? function->tables.count : 0;
}

bool function_find_jump_tables(struct function *function)
{
    bool has_found = false;
    struct table_shape shape;
    vector_each (jump, &function->jumps)
        if (!jump->table && find_shape(function, jump, &shape) && (jump->table = read_table(function, &shape)))
            has_found = true;
    return has_found;
}
