#include "dataflow/lineage_builder.h"

typedef VECTOR(uint32_t) link_list;

static bool set_inputs(struct lineage_builder *builder, struct link *link, const uint32_t *inputs, size_t count)
{
    link->first_input = builder->inputs.count;
    link->input_count = count;
    for (size_t i = 0; i < count; i++)
        if (!vector_push(&builder->inputs, inputs[i]))
            return false;
    return true;
}

uint32_t link_add(struct lineage_builder *builder, struct link link, const uint32_t *inputs, size_t count)
{
    if (!set_inputs(builder, &link, inputs, count) || !vector_push(&builder->links, link))
        return LINK_UNKNOWN;
    return builder->links.count - 1;
}

// Its inputs are linked later, since they may lead back to it.
static uint32_t link_node(struct lineage_builder *builder, uint32_t node)
{
    if (node == builder->function->stack_node)
        return LINK_FRAME;
    if (node < NODE_ENTRY)
        return node == NODE_UNSET ? LINK_NUMBER : LINK_UNKNOWN;
    if (!builder->node_links[node]) {
        uint32_t link = link_add(builder, (struct link){LINK_UNKNOWN}, NULL, 0);
        if (link == LINK_UNKNOWN || !vector_push(&builder->unlinked, node))
            return LINK_UNKNOWN;
        builder->node_links[node] = link;
    }
    return builder->node_links[node];
}

static uint32_t link_value(struct lineage_builder *builder, struct value value, const struct pointee *pointee)
{
    uint32_t base = link_node(builder, value.node);
    if (!pointee && (!value.offset || base == LINK_UNKNOWN))
        return base;
    return link_add(builder, (struct link){LINK_VALUE, .number = value.offset, .pointee = pointee}, &base, 1);
}

uint32_t link_pointer(struct lineage_builder *builder, struct value value, uint32_t step, struct type *expected,
                      uint64_t length)
{
    uint64_t address;
    if (value.node == NODE_CONSTANT && !value_address(builder->function, value, &address))
        return LINK_NUMBER;
    if (value.node <= NODE_UNKNOWN)
        return link_node(builder, value.node);
    return link_value(builder, value, pointee_of_pointer(builder->function, value, step, expected, length));
}

static const struct lineage_access *access_at(const struct lineage_builder *builder, uint32_t step)
{
    uint64_t address = builder->function->steps.items[step].address;
    size_t count = vector_count_up_to(&builder->accesses, address, address);
    return count && builder->accesses.items[count - 1].address == address ? &builder->accesses.items[count - 1] : NULL;
}

// An instruction that moves a pair has a verdict only on the first of them.
static uint32_t link_place(struct lineage_builder *builder, struct value place, uint32_t step)
{
    const struct lineage_access *access = access_at(builder, step);
    if (access && same_value(place, builder->function->steps.items[step].place))
        return access->link;
    return link_pointer(builder, place, step, NULL, builder->function->word_size);
}

static void link_merged_values(struct lineage_builder *builder, const struct node *merge, link_list *inputs)
{
    const struct function *function = builder->function;
    const struct basic_block *block = &function->blocks.items[merge->block];
    struct value last = {NODE_UNSET, 0};
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *other = &function->blocks.items[*from];
        struct value value = value_in(function, other->exit, merge->cell);
        if (!is_live_edge(other, block) || same_value(value, last))
            continue;
        uint32_t step = other->first < other->end ? other->end - 1 : block->first;
        uint32_t input = link_pointer(builder, value, step < function->steps.count ? step : 0, NULL, 0);
        (void)vector_push(inputs, input);
        last = value;
    }
}

// Memory that a function returns belongs to whatever then keeps the pointer.
static struct link link_result(struct lineage_builder *builder, uint32_t index, link_list *inputs)
{
    struct function *function = builder->function;
    const struct node *node = &function->nodes.items[index];
    if (call_keeps_register(function, node)) {
        uint32_t before = link_pointer(builder, node->b, node->step, NULL, 0);
        (void)vector_push(inputs, before);
        return (struct link){LINK_VALUE};
    }
    size_t count = vector_count_up_to(&builder->calls, address, function->steps.items[node->step].address);
    if (!count)
        return (struct link){LINK_UNKNOWN};
    struct link link = {LINK_RESULT, node->is_second_result, .number = (int64_t)count - 1,
                        .local = local_holding(function, index)};
    use_positions stores AUTO_FREE = {0};
    stored_nodes_find(&builder->stored, index, &stores);
    vector_each (position, &stores) {
        const struct use *use = &function->uses.items[*position];
        if (use->place.node == index)
            continue;
        uint32_t place = link_place(builder, use->place, use->step);
        const struct pointee *holder = builder->links.items[place].pointee;
        if (!is_on_stack(function, use->place))
            (void)vector_push(inputs, place);
        else if (!link.local && holder && holder->storage == STORAGE_LOCAL)
            link.local = holder->variable;
    }
    return link;
}

static struct link link_entry(const struct function *function, uint32_t index)
{
    const struct abi *abi = function->abi;
    for (unsigned i = 0; i < abi->argument_count; i++)
        if (index == (uint32_t)NODE_ENTRY + abi->arguments[i])
            return (struct link){LINK_ARGUMENT, .number = i};
    return (struct link){LINK_UNKNOWN};
}

static struct link describe_node(struct lineage_builder *builder, uint32_t index, link_list *inputs)
{
    struct function *function = builder->function;
    const struct node *node = &function->nodes.items[index];
    uint32_t operands[2];
    unsigned count = 0;
    struct link link = {LINK_UNKNOWN};
    switch (node->kind) {
    case KIND_OPAQUE: return link_entry(function, index);
    case KIND_RESULT: return link_result(builder, index, inputs);
    case KIND_MERGE: link_merged_values(builder, node, inputs); return (struct link){LINK_MERGE};
    case KIND_SELECT:
        link.kind = LINK_MERGE;
        operands[count++] = link_pointer(builder, node->a, node->step, NULL, 0);
        operands[count++] = link_pointer(builder, node->b, node->step, NULL, 0);
        break;
    case KIND_LOAD:
        if (node->size != function->word_size)
            return link;
        link.kind = LINK_LOAD;
        operands[count++] = link_place(builder, node->a, node->step);
        break;
    default:
        count = bases_of(&builder->bases, index, operands);
        link.kind = count ? LINK_INDEX : LINK_UNKNOWN;
        for (unsigned i = 0; i < count; i++) {
            // Of an aligned address, the constant part says which array it is in.
            bool is_rounded = node->kind != KIND_SUM;
            operands[i] = is_rounded ? link_pointer(builder, node->a, node->step, NULL, ANY_LENGTH)
                                     : link_node(builder, operands[i]);
        }
    }
    for (unsigned i = 0; i < count; i++)
        (void)vector_push(inputs, operands[i]);
    return link;
}

static bool link_remaining_nodes(struct lineage_builder *builder)
{
    link_list inputs AUTO_FREE = {0};
    while (builder->unlinked.count) {
        uint32_t node = builder->unlinked.items[--builder->unlinked.count];
        inputs.count = 0;
        struct link link = describe_node(builder, node, &inputs);
        if (!set_inputs(builder, &link, inputs.items, inputs.count))
            return false;
        builder->links.items[builder->node_links[node]] = link;
        if (node % 1024 == 1023 && !task_continues(builder->function->store->task, "finding owners", -1))
            return false;
    }
    return true;
}

// It steps its own address register, and may repeat.
static bool is_string_instruction(const struct function *function, const struct step *step)
{
    const struct operation *clobber = step_operation(function, step, OP_CLOBBER);
    const struct operation *access = step_operation(function, step, step->access == ACCESS_LOAD ? OP_LOAD : OP_STORE);
    return clobber && access && ((uint64_t)clobber->constant >> access->a & 1);
}

// x86 copies with one instruction, which may wait for either side. The frame is seldom the slow one, and user memory is
// none of a kernel's own.
static uint32_t link_copy(struct lineage_builder *builder, uint32_t index, uint32_t destination)
{
    const struct function *function = builder->function;
    const char *name = function->binary->is_kernel && function->type ? function->type->bare_name : NULL;
    struct value source = value_before(function, index, function->abi->arguments[1]);
    if (is_on_stack(function, source) || (name && strstr(name, "copy_from")))
        return destination;
    uint32_t sides[] = {link_pointer(builder, source, index, NULL, ANY_LENGTH), destination};
    if (is_on_stack(function, function->steps.items[index].place) || (name && strstr(name, "copy_to")))
        return sides[0];
    return link_add(builder, (struct link){LINK_MERGE}, sides, LENGTH(sides));
}

static void link_access(struct lineage_builder *builder, uint32_t index)
{
    struct function *function = builder->function;
    const struct step *step = &function->steps.items[index];
    size_t count = vector_count_up_to(builder->verdicts, address, step->address);
    struct choice choice = {.reason = REASON_NO_DEBUG_INFO};
    if (count)
        choice = builder->verdicts->items[count - 1].choice;
    uint32_t link = LINK_UNKNOWN;
    if (step->place.node != NODE_UNSET)
        link = link_value(builder, step->place, pointee_of_access(function, index, choice));
    bool is_string = is_string_instruction(function, step);
    if (is_string && step->access == ACCESS_LOAD_STORE)
        link = link_copy(builder, index, link);
    bool is_word = step->access_size && step->access_size <= function->word_size && !is_string;
    (void)vector_push(&builder->accesses, (struct lineage_access){step->address, link, is_word});
}

// The values that a step stores in the frame, a word at a time. Returns how many; at most two.
static unsigned stored_in_frame(const struct function *function, uint32_t index, struct value values[2])
{
    const struct step *step = &function->steps.items[index];
    if (!(step->access & ACCESS_STORE) || step->place.node != function->stack_node ||
        step->branch_kind == BRANCH_CALL || step->access_size < function->word_size)
        return 0;
    values[0] = step->data;
    values[1] = (struct value){NODE_UNKNOWN, 0};
    const struct operation *first = step_operation(function, step, OP_STORE);
    const struct operation *end = function->operations.items + step->first_operation + step->operation_count;
    if (first && first + 1 < end && first[1].kind == OP_STORE && first[1].reg < REGISTER_LINK)
        values[1] = value_before(function, index, first[1].reg);
    return step->access_size > function->word_size ? 2 : 1;
}

static void link_frame_stores(struct lineage_builder *builder, uint32_t index)
{
    const struct function *function = builder->function;
    struct value values[2];
    unsigned count = stored_in_frame(function, index, values);
    for (unsigned i = 0; i < count; i++) {
        if (is_saved_register(function, values[i])) // or pushed only to align the stack
            continue;
        struct frame_store store = {plus(function->steps.items[index].place.offset, (int64_t)i * function->word_size),
                                    link_pointer(builder, values[i], index, NULL, 0)};
        (void)vector_push(&builder->stores, store);
    }
}

static bool is_live(const struct function *function, uint32_t step)
{
    return function->blocks.items[function->steps.items[step].block].order;
}

// Those of arguments, of results, and of what is stored in the frame.
static bool derive_more_views(struct function *function)
{
    LOCAL_VECTOR(struct value, values);
    vector_each (use, &function->uses)
        if (use->kind != USE_STORE || is_on_stack(function, use->place))
            (void)vector_push(&values, use->value);
    vector_each (change, &function->changes)
        if (change->cell >= FIRST_SLOT)
            (void)vector_push(&values, change->value);
    for (uint32_t i = 0; i < function->steps.count; i++)
        if (is_live(function, i) && function->steps.items[i].target == UNKNOWN &&
            step_leaves_function(function, &function->steps.items[i]))
            (void)vector_push(&values, indirect_target(function, i));
    return function_derive_views_of(function, values.items, values.count);
}

static void find_code_addresses(struct lineage_builder *builder)
{
    const struct function *function = builder->function;
    uint64_t address;
    vector_each (change, &function->changes)
        if (value_address(function, change->value, &address) && image_is_code(function->binary->image, address))
            (void)vector_push(&builder->code_addresses, address);
}

static void lineage_builder_free(struct lineage_builder *builder)
{
    void *blocks[] = {builder->node_links,          builder->unlinked.items,    builder->links.items,
                      builder->inputs.items,        builder->accesses.items,    builder->calls.items,
                      builder->stores.items,        builder->returned[0].items, builder->returned[1].items,
                      builder->code_addresses.items};
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
    bases_close(&builder->bases);
    stored_nodes_close(&builder->stored);
}

static void describe_function(struct function *function, struct lineage *lineage)
{
    lineage->entry = function->steps.items[function->entry_step].address;
    struct symbol_table *symbols = binary_symbols(function->binary);
    struct symbol *symbol = symbol_table_at(symbols, lineage->entry);
    lineage->type = function->type;
    lineage->name = symbol ? symbol_name(symbols, symbol) : NULL;
    for (unsigned i = 0; function->type && i < function->abi->argument_count; i++) {
        struct type *target = type_target(parameter_type(function, function->type, (int64_t)lineage->entry, i));
        lineage->parameters[i] = is_aggregate(target) ? target : NULL;
    }
}

#define KEEP_LIST(arena, list, vector)                                                                                 \
    ((list).items = arena_copy(arena, (vector).items, (vector).count * vector_item_size(&(vector))),                   \
     (list).count = (vector).count)

static const struct lineage *keep_lineage(const struct lineage_builder *builder, struct lineage *lineage)
{
    struct arena *arena = &builder->function->store->arena;
    KEEP_LIST(arena, lineage->links, builder->links);
    KEEP_LIST(arena, lineage->inputs, builder->inputs);
    KEEP_LIST(arena, lineage->accesses, builder->accesses);
    KEEP_LIST(arena, lineage->calls, builder->calls);
    KEEP_LIST(arena, lineage->stores, builder->stores);
    KEEP_LIST(arena, lineage->code_addresses, builder->code_addresses);
    return memory_failed() ? NULL : arena_copy(arena, lineage, sizeof *lineage);
}

const struct lineage *function_lineage(struct function *function, const verdict_list *verdicts)
{
    struct lineage_builder builder CLEANUP(lineage_builder_free) = {function, verdicts};
    if (function->knowledge.items && !derive_more_views(function))
        return NULL;
    builder.node_links = memory_zeroed(function->nodes.count, sizeof *builder.node_links);
    for (unsigned kind = LINK_UNKNOWN; kind <= LINK_FRAME; kind++)
        link_add(&builder, (struct link){kind}, NULL, 0);
    if (!bases_open(&builder.bases, function) || !stored_nodes_open(&builder.stored, function))
        return NULL;

    for (uint32_t i = 0; i < function->steps.count; i++) {
        const struct step *step = &function->steps.items[i];
        if (i % 1024 == 1023 && !task_continues(function->store->task, "finding owners", -1))
            return NULL;
        if (!is_live(function, i))
            continue;
        if (step->access) {
            node_of(function, step->place)->is_dereferenced = true;
            link_access(&builder, i);
            link_frame_stores(&builder, i);
        }
        if (step_leaves_function(function, step))
            link_exit(&builder, i);
    }
    if (!builder.calls.count)
        find_code_addresses(&builder);

    struct lineage lineage = {0};
    for (unsigned i = 0; i < LENGTH(lineage.results); i++)
        lineage.results[i] =
            link_add(&builder, (struct link){LINK_MERGE}, builder.returned[i].items, builder.returned[i].count);
    describe_function(function, &lineage);
    return link_remaining_nodes(&builder) ? keep_lineage(&builder, &lineage) : NULL;
}
