// What is known of a value where paths meet: only what all of them agree on.
#include "dataflow/views.h"

struct merge {
    struct function *function;
    uint32_t node, step;
    struct knowledge *result;
    bool has_number, has_views, has_unknown_input;
};

static struct view joined(const struct view *a, const struct view *b)
{
    struct view view = *a;
    view.stride = greatest_divisor(greatest_divisor(a->stride, b->stride), magnitude(minus(a->offset, b->offset)));
    view.rank = lower_rank(a->rank, b->rank);
    view.variable = a->variable == b->variable ? a->variable : NULL;
    view.is_object &= b->is_object;
    return view;
}

static bool find_path(const struct view *view, struct paths *paths)
{
    struct probe probe = {0};
    return view_paths(view, &probe, paths) && paths->count == 1;
}

// Two places in one type are a stride apart only if they are the same member of two elements.
static bool are_elements(const struct view *a, const struct view *b, bool is_loop)
{
    struct view first = joined(a, b), second = joined(b, a);
    struct paths paths;
    if (a->offset == b->offset || (a->type->size && !a->is_object && !(first.stride % a->type->size)))
        return true;
    if (!find_path(&first, &paths))
        return false;
    struct path path = paths.items[0];
    if (is_loop || paths.fit == FIT_BIASED)
        return is_loop;
    if (!find_path(&second, &paths) || paths.fit == FIT_BIASED)
        return false;
    paths.items[paths.count++] = path;
    return paths_shared_length(&paths) == path.length;
}

// The view, then the same place seen from each member that it lies in.
static unsigned list_nested(const struct view *view, struct view *nested)
{
    struct paths paths;
    struct probe probe = {0};
    unsigned count = 0;
    nested[count++] = *view;
    if (!view_paths(view, &probe, &paths) || paths.fit == FIT_BIASED)
        return count;
    uint64_t stride = view->stride;
    for (unsigned i = 0; i < paths_shared_length(&paths); i++) {
        const struct path_step *step = &paths.items[0].steps[i];
        nested[count++] = (struct view){.type = step->type,
                                        .offset = step->within,
                                        .stride = step->member ? probe.stride : stride,
                                        .rank = view->rank,
                                        .is_object = step->member};
        if (!step->member && !(stride % step->type->size))
            probe.stride = stride = 0;
    }
    return count;
}

static void add_common_view(const struct view *a, const struct view *b, bool is_loop, struct views *common)
{
    struct view first[LONGEST_PATH + 1], second[LONGEST_PATH + 1];
    if (type_equals(a->type, b->type) && are_elements(a, b, is_loop)) {
        views_add(common, joined(a, b));
        return;
    }
    unsigned first_count = list_nested(a, first), second_count = list_nested(b, second);
    for (unsigned i = 0; i < first_count; i++)
        for (unsigned j = 0; j < second_count; j++)
            if (first[i].offset == second[j].offset && type_equals(first[i].type, second[j].type)) {
                views_add(common, joined(&first[i], &second[j]));
                return;
            }
}

static void intersect(struct merge *merge, struct views *views, uint32_t step, bool is_loop)
{
    struct views *kept = &merge->result->views, common = {0};
    const struct view *a = kept->items, *b = views->items;
    if (a->space && a->space == b->space && (a->offset == b->offset || is_loop)) {
        kept->items[0] = joined(a, b);
        kept->count = 1;
        return;
    }
    views_name_variables(merge->function, merge->step, kept);
    views_name_variables(merge->function, step, views);
    if (!kept->count || !views->count) {
        merge->has_unknown_input = true;
        *kept = kept->count ? *kept : *views;
        merge->has_views = kept->count;
        return;
    }
    for (a = kept->items; a < kept->items + kept->count; a++)
        for (b = views->items; b < views->items + views->count; b++)
            add_common_view(a, b, is_loop, &common);
    *kept = common;
    merge->result->is_conflicted = !common.count;
}

static void merge_number(struct merge *merge, struct value input, const struct knowledge *knowledge)
{
    struct knowledge *result = merge->result;
    int64_t residue = plus(knowledge->residue, input.offset);
    if (!merge->has_number)
        result->residue = residue;
    result->is_per_cpu_offset = knowledge->is_per_cpu_offset && (!merge->has_number || result->is_per_cpu_offset);
    result->modulus = greatest_divisor(greatest_divisor(result->modulus, knowledge->modulus),
                                       magnitude(minus(residue, result->residue)));
    merge->has_number = true;
}

static void merge_input(struct merge *merge, struct value input, uint32_t step, bool is_loop)
{
    struct knowledge *result = merge->result;
    const struct knowledge *knowledge = knowledge_of(merge->function, input.node);
    if (input.node == merge->node) {
        result->step = greatest_divisor(result->step, magnitude(input.offset));
        return;
    }
    if (input.node == NODE_UNSET || !knowledge || !knowledge->is_resolved)
        return;
    merge_number(merge, input, knowledge);
    struct views views;
    views_of(merge->function, input, step, &views);
    if (result->is_conflicted)
        return;
    if (!views.count) {
        // A constant is NULL or an error code, which is not accessed.
        merge->has_unknown_input |= knowledge->modulus != 0;
        result->is_conflicted = knowledge->is_conflicted;
    } else if (merge->has_views) {
        intersect(merge, &views, step, is_loop);
    } else {
        result->views = views;
        merge->step = step;
        merge->has_views = true;
    }
}

// The last step before a block's end; a table's block has none of its own.
static uint32_t last_step(const struct function *function, const struct basic_block *block)
{
    while (block->first == block->end && &function->blocks.items[block->dominator] != block)
        block = &function->blocks.items[block->dominator];
    return block->first == block->end ? function->entry_step : block->end - 1;
}

// Where a branch has shown a pointer to be NULL, compilers use its register for the NULL of any other type.
static bool is_null_on_edge(const struct function *function, const struct basic_block *from,
                            const struct basic_block *to, struct value value)
{
    if (from->end - from->first < 2)
        return false;
    const struct step *branch = &function->steps.items[from->end - 1];
    const struct step *test = step_operation(function, branch, OP_COMPARE) ? branch : branch - 1;
    const struct operation *condition = step_operation(function, branch, OP_IF_EQUAL),
                           *comparison = step_operation(function, test, OP_COMPARE);
    return condition && comparison && !comparison->constant && comparison->scale == condition->scale &&
           same_value(test->data, value) && condition->constant == (to->first != from->end);
}

static void merge_edges(struct merge *merge, const struct node *node, bool takes_loops)
{
    const struct function *function = merge->function;
    const struct basic_block *block = &function->blocks.items[node->block];
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *other = &function->blocks.items[*from];
        if (!is_live_edge(other, block) || (other->order >= block->order) != takes_loops)
            continue;
        struct value input = value_in(function, other->exit, node->cell);
        merge_input(merge, is_null_on_edge(function, other, block, input) ? constant(0) : input,
                    last_step(function, other), takes_loops);
    }
}

void merge_inputs(struct function *function, uint32_t index, struct knowledge *knowledge)
{
    struct merge merge = {.function = function, .node = index, .result = knowledge};
    const struct node *node = &function->nodes.items[index];
    knowledge->modulus = 0;
    if (node->kind == KIND_SELECT) {
        merge_input(&merge, node->a, node->step, false);
        merge_input(&merge, node->b, node->step, false);
    } else {
        merge_edges(&merge, node, false);
        merge_edges(&merge, node, true);
    }
    knowledge->modulus = greatest_divisor(knowledge->modulus, knowledge->step);

    struct views views = knowledge->views;
    knowledge->views.count = 0;
    if (merge.has_unknown_input)
        views_name_variables(function, merge.step, &views);
    for (struct view *view = views.items; view < views.items + views.count && !knowledge->is_conflicted; view++) {
        view->stride = greatest_divisor(view->stride, knowledge->step);
        // A pointer of no known type is probably like the others, but nothing puts it inside the same object.
        if (merge.has_unknown_input) {
            if (view->offset && !view->stride)
                continue;
            view->rank = lower_rank(view->rank, RANK_LATER);
            view->variable = NULL;
        }
        views_add(&knowledge->views, *view);
    }
}
