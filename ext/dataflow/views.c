// Derives the views of each node from those of its operands, in rounds until loops change nothing more.
#include "dataflow/views.h"
#include "types/classes.h"

enum { MOST_ROUNDS = 8, MOST_HINT_PASSES = 6 };

typedef VECTOR(uint32_t) node_list;

static void need(struct function *function, struct value value, node_list *pending)
{
    struct node *node = node_of(function, value);
    if (!node->knowledge && vector_push(pending, value.node))
        node->knowledge = ++function->knowledge.count;
}

static void need_operands(struct function *function, uint32_t index, node_list *pending)
{
    struct node node = function->nodes.items[index];
    need(function, node.a, pending);
    need(function, node.b, pending);
    if (node.kind == KIND_LOAD && node.size == function->word_size) {
        uint32_t contents = value_contents(function, node.a).node; // may move the nodes
        function->nodes.items[index].contents = contents;
    }
    const struct basic_block *block = &function->blocks.items[node.block];
    if (node.kind == KIND_MERGE)
        block_each_edge (from, function, block, PREDECESSORS)
            if (is_live_edge(&function->blocks.items[*from], block))
                need(function, value_in(function, function->blocks.items[*from].exit, node.cell), pending);
}

// Without variables, much rests on the types of the functions that are called through pointers.
static void need_callees_and_arguments(struct function *function, node_list *pending)
{
    for (uint32_t index = 0; index < function->nodes.count; index++)
        if (function->nodes.items[index].kind == KIND_RESULT)
            need(function, function->nodes.items[index].a, pending);
    vector_each (use, &function->uses)
        if (is_passed_to_studied_callee(function, use))
            need(function, use->value, pending);
}

// Only the nodes that some address depends on are worked out.
static bool find_needed_nodes(struct function *function)
{
    node_list pending AUTO_FREE = {0};
    need(function, constant(0), &pending);
    vector_each (step, &function->steps) {
        if (!step->access)
            continue;
        need(function, step->place, &pending);
        node_of(function, step->place)->is_dereferenced = true;
        bool is_off_kernel_register = step->place.node == (uint32_t)NODE_ENTRY + function->abi->kernel_register;
        if (function->binary->is_kernel && (is_on_stack(function, step->place) || is_off_kernel_register))
            need(function, step->data, &pending); // it may be the canary
    }
    if (function->has_only_prototypes)
        need_callees_and_arguments(function, &pending);
    while (pending.count)
        need_operands(function, pending.items[--pending.count], &pending);
    function->knowledge.items = memory_zeroed(function->knowledge.count, sizeof(struct knowledge));
    return !memory_failed();
}

static void add_target(struct type *pointer, enum rank rank, struct views *views)
{
    struct type *target = type_target(pointer);
    if (target->kind != TYPE_VOID)
        views_add(views, (struct view){.type = target, .rank = rank});
}

// Code that is not optimised loads a variable again for each use.
static bool is_same_pointer(const struct function *function, uint32_t a, uint32_t b)
{
    const struct node *first = &function->nodes.items[a], *second = &function->nodes.items[b];
    return a == b || (first->kind == KIND_LOAD && second->kind == KIND_LOAD && same_value(first->a, second->a));
}

// The step that reads a vtable pointer from an object or, as constructors do, writes it there. It is near `near`.
static uint32_t find_vtable_access(const struct function *function, uint32_t object, uint32_t table, uint32_t near)
{
    enum { REACH = 16 };
    const struct node *load = &function->nodes.items[table];
    if (load->kind == KIND_LOAD && is_same_pointer(function, load->a.node, object))
        return load->step;
    for (uint32_t i = near > REACH ? near - REACH : 0; i < near + REACH && i < function->steps.count; i++) {
        const struct step *step = &function->steps.items[i];
        if (step->access == ACCESS_STORE && step->data.node == table && step->place.node == object)
            return i;
    }
    return NO_STEP;
}

// Code reaches a virtual base by adding to the object's address a distance that it reads from the object's vtable.
static bool derive_virtual_base(struct function *function, struct value object, struct value distance,
                                struct knowledge *result)
{
    const struct node *slot = node_of(function, distance);
    if (slot->kind != KIND_LOAD || slot->a.offset >= 0 || !function->body.has_classes)
        return false;
    uint32_t step = find_vtable_access(function, object.node, slot->a.node, slot->step);
    if (step == NO_STEP)
        return false;
    struct value place = function->steps.items[step].place;
    struct views views;
    views_of(function, place, step, &views);
    views_name_variables(function, step, &views);
    for (const struct view *view = views.items; view < views.items + views.count; view++) {
        struct type *base = type_virtual_base_in_slot(view->type, view->offset, slot->a.offset);
        if (base)
            views_add(&result->views,
                      (struct view){.type = base, .offset = minus(0, place.offset), .rank = view->rank});
    }
    return result->views.count;
}

static void derive_sum(struct function *function, const struct node *node, struct knowledge *result)
{
    if (node->scale == 1 && (derive_virtual_base(function, node->a, node->b, result) ||
                             derive_virtual_base(function, node->b, node->a, result)))
        return;
    const struct knowledge *first = knowledge_of(function, node->a.node),
                           *second = knowledge_of(function, node->b.node);
    uint64_t modulus = magnitude(times((int64_t)second->modulus, node->scale));
    int64_t residue = times(second->residue, node->scale);
    result->modulus = greatest_divisor(first->modulus, modulus);
    result->residue = plus(first->residue, residue);

    // A sum is one node wherever it is computed, so its operands are seen from its first use.
    struct views other;
    other.count = 0;
    views_of(function, node->a, node->step, &result->views);
    if (magnitude(node->scale) == 1 && !second->is_per_cpu_offset)
        views_of(function, node->b, node->step, &other);
    if (node->scale == 1 && other.count &&
        (!result->views.count || first->is_per_cpu_offset || node->a.node == NODE_THREAD_DATA)) {
        result->views = other;
        modulus = node->a.node == NODE_THREAD_DATA ? 0 : first->modulus;
        residue = first->residue;
    } else if (other.count || node->a.node == NODE_CONSTANT) {
        result->views.count = 0; // the distance between two pointers
    }
    for (struct view *view = result->views.items; view < result->views.items + result->views.count; view++) {
        view->offset = plus(view->offset, residue);
        view->stride = greatest_divisor(view->stride, modulus);
    }
    result->is_conflicted = first->is_conflicted || second->is_conflicted;
}

// The largest number that is known to divide a value.
static uint64_t divisor_of(const struct function *function, struct value value)
{
    const struct knowledge *knowledge = knowledge_of(function, value.node);
    return greatest_divisor(knowledge->modulus, magnitude(plus(knowledge->residue, value.offset)));
}

static void derive_bits(struct function *function, const struct node *node, struct knowledge *result)
{
    enum { TAG_BITS = 7 };
    result->modulus = node->mask & -node->mask;
    if (node->scale > 0 && node->mask >> node->scale & 1) // a narrow index, scaled
        result->modulus = magnitude(times((int64_t)result->modulus, (int64_t)divisor_of(function, node->a)));
    if (node->scale || (~node->mask & low_bits(function->word_size * 8)) > TAG_BITS || node->a.offset)
        return;
    views_of(function, node->a, node->step, &result->views);
}

static void mark_per_cpu_offset(struct knowledge *result)
{
    result->is_per_cpu_offset = true;
    result->modulus = 0;
    views_add(&result->views, (struct view){.space = SPACE_STATIC, .rank = RANK_DERIVED});
}

// Linux keeps the canary, and the distance to a CPU's copy of the per-CPU variables, under these names.
static void recognise_kernel_value(const struct function *function, const struct choice *choice,
                                   const struct path *path, struct knowledge *result)
{
    const struct member *member = path->length ? path->steps[path->length - 1].member : NULL;
    const char *name = member ? member->name : choice->view.variable;
    result->is_canary = same_text(name, "canary") || same_text(name, "stack_canary");
    if (same_text(name, "__per_cpu_offset") || same_text(name, "this_cpu_off") ||
        (same_text(name, "data_offset") && same_text(choice->view.type->bare_name, "paca_struct")))
        mark_per_cpu_offset(result);
    // x86 keeps the address of the array of all pages as a number.
    struct type_store *store = function->store;
    bool is_pages = function->has_only_prototypes && same_text(name, "vmemmap_base");
    struct type *page = is_pages ? store->source->common_struct(store, NULL, "page") : NULL;
    if (page)
        views_add(&result->views, (struct view){.type = page, .rank = RANK_DERIVED});
}

static void derive_load(struct function *function, const struct node *node, struct knowledge *result)
{
    struct paths paths;
    if (node->size != function->word_size)
        return;
    struct probe probe = {.size = node->size, .is_load = true, .is_dereferenced = true};
    struct choice choice = choose_view(function, node->a, node->step, probe);
    if (choice.reason) {
        // Where functions have descriptors, a call loads the code's address from one.
        struct views views;
        views_of(function, node->a, node->step, &views);
        if (views.count && views.items->type && views.items->type->kind == TYPE_FUNCTION)
            views_add(&result->views, views.items[0]);
        return;
    }
    if (!paths_find(choice.view.type, &choice.probe, &paths) || paths.has_more)
        return;
    if (function->binary->is_kernel)
        recognise_kernel_value(function, &choice, paths.items, result);
    enum rank rank = paths.count > 1 && is_strong(&choice.view) ? RANK_LATER : choice.view.rank;
    for (unsigned i = 0; i < paths.count; i++) {
        add_target(path_end(&paths.items[i], choice.view.type), rank, &result->views);
        struct type *element = path_marked_element(&paths.items[i], choice.view.type);
        if (element)
            views_add(&result->views, (struct view){.type = element, .rank = rank, .is_marked = true});
    }
    if (result->views.count && choice.view.is_object && !paths.items->length)
        result->views.items->variable = choice.view.variable;
}

struct type *callee_type(struct function *function, uint32_t step, struct value through)
{
    struct type *callee = callee_at(function, &function->steps.items[step]);
    if (callee)
        return callee;
    struct views views;
    views_of(function, through, step, &views);
    for (const struct view *view = views.items; view < views.items + views.count && !callee; view++) {
        if (view->type && view->type->kind == TYPE_FUNCTION)
            callee = view->type;
        else if (view->space == SPACE_STATIC && !view->stride)
            callee = function->store->source->function_at(function->store, view->offset);
    }
    return callee;
}

// A compiler that has seen the callee keeps values in the registers that it does not use. Built-in functions and
// assembly are described without their results; of those, memcpy and its kin give back their first argument.
static bool leaves_register_alone(const struct function *function, const struct node *node, const struct type *callee)
{
    const char *name = callee->bare_name;
    if (name && (ends_with(name, "memcpy") || ends_with(name, "memmove") || ends_with(name, "memset")))
        return !node->is_second_result && function->abi->results[0] == function->abi->arguments[0];
    return callee->is_defined && !callee->is_assembly;
}

// What is known of a register before a call still holds: as a pointer, and as an index.
static void carry_across_call(struct function *function, const struct node *node, struct knowledge *result)
{
    const struct knowledge *before = knowledge_of(function, node->b.node);
    views_of(function, node->b, node->step, &result->views);
    result->modulus = before->modulus;
    result->residue = plus(before->residue, node->b.offset);
    result->is_per_cpu_offset = before->is_per_cpu_offset;
}

static void derive_result(struct function *function, const struct node *node, struct knowledge *result)
{
    struct type *callee = callee_type(function, node->step, node->a);
    const struct prototype *prototype = callee ? type_prototype(callee) : NULL;
    if (!prototype)
        return;
    struct type *type = prototype->result;
    struct probe probe = {.offset = node->is_second_result ? function->word_size : 0, .size = function->word_size};
    struct paths paths;
    if (type->size <= probe.offset && leaves_register_alone(function, node, callee))
        carry_across_call(function, node, result);
    else if (type->size > probe.offset && type->size <= 2LL * function->word_size && paths_find(type, &probe, &paths) &&
             paths.count == 1)
        add_target(path_end(paths.items, type), is_aggregate(type) ? RANK_LATER : RANK_DERIVED, &result->views);
}

static void derive_external(struct function *function, const struct node *node, struct knowledge *result)
{
    struct static_variable variable;
    struct type_store *store = function->store;
    struct source_unit *unit = function->body.declaring_unit;
    struct type *callee = store->source->function_named(store, unit, node->symbol);
    if (callee)
        views_add(&result->views, (struct view){.type = callee, .rank = RANK_DERIVED});
    else if (store->source->variable_named(store, unit, node->symbol, &variable))
        views_add(
            &result->views,
            (struct view){.type = variable.type, .variable = variable.name, .rank = RANK_DERIVED, .is_object = true});
}

static void derive_entry(struct function *function, uint32_t index, struct knowledge *result)
{
    if (index == NODE_CONSTANT)
        result->modulus = 0;
    if (!function->binary->is_kernel)
        return;
    if (index == NODE_ENTRY + REGISTER_PER_CPU)
        mark_per_cpu_offset(result);
    if (index != (uint32_t)NODE_ENTRY + function->abi->kernel_register)
        return;
    struct type_store *store = function->store;
    struct type *type = store->source->common_struct(store, function->body.unit, function->abi->kernel_struct);
    if (type)
        views_add(&result->views, (struct view){.type = type, .rank = RANK_DERIVED, .is_object = true});
}

static void derive(struct function *function, uint32_t index, struct knowledge *result)
{
    const struct node *node = &function->nodes.items[index];
    switch (node->kind) {
    case KIND_SUM: derive_sum(function, node, result); break;
    case KIND_PRODUCT:
        result->modulus =
            magnitude(times((int64_t)divisor_of(function, node->a), (int64_t)divisor_of(function, node->b)));
        break;
    case KIND_BITS: derive_bits(function, node, result); break;
    case KIND_LOAD: derive_load(function, node, result); break;
    case KIND_SELECT:
    case KIND_MERGE: merge_inputs(function, index, result); break;
    case KIND_RESULT: derive_result(function, node, result); break;
    case KIND_EXTERNAL: derive_external(function, node, result); break;
    default:
        if (index < NODE_ENTRY + REGISTER_COUNT)
            derive_entry(function, index, result);
    }
    for (struct view *view = result->views.items; view < result->views.items + result->views.count; view++)
        view->rank = is_strong(view) ? RANK_DERIVED : view->rank;
}

static bool same_knowledge(const struct knowledge *a, const struct knowledge *b)
{
    if (a->is_resolved != b->is_resolved || a->views.count != b->views.count || a->modulus != b->modulus ||
        a->is_conflicted != b->is_conflicted)
        return false;
    for (unsigned i = 0; i < a->views.count; i++) {
        const struct view *first = &a->views.items[i], *second = &b->views.items[i];
        if (first->type != second->type || first->offset != second->offset || first->stride != second->stride ||
            first->rank != second->rank)
            return false;
    }
    return true;
}

static bool is_stale(const struct function *function, const struct node *node, const struct knowledge *knowledge)
{
    return !knowledge->is_resolved || node->kind == KIND_MERGE ||
           knowledge_of(function, node->a.node)->changed > knowledge->derived ||
           knowledge_of(function, node->b.node)->changed > knowledge->derived;
}

// Returns whether another round could change anything.
static bool run_round(struct function *function, uint32_t *clock)
{
    bool has_changed = false, has_loop = false;
    for (uint32_t index = 0; index < function->nodes.count; index++) {
        const struct node *node = &function->nodes.items[index];
        struct knowledge *knowledge = knowledge_of(function, index);
        if (!knowledge || !is_stale(function, node, knowledge))
            continue;
        const struct basic_block *block = &function->blocks.items[node->block];
        has_loop |= node->kind == KIND_MERGE && block->loop_cells[node->cell / 64] >> node->cell % 64 & 1;
        // A conflict stays, or a loop would forget it in one round and find it in the next.
        struct knowledge result = {.modulus = 1, .is_resolved = true, .is_conflicted = knowledge->is_conflicted};
        derive(function, index, &result);
        result.derived = ++*clock;
        result.changed = same_knowledge(knowledge, &result) ? knowledge->changed : *clock;
        has_changed |= result.changed == *clock;
        *knowledge = result;
    }
    return has_changed && has_loop;
}

static bool run_rounds(struct function *function)
{
    uint32_t clock = 0;
    for (unsigned round = 0; round < MOST_ROUNDS && run_round(function, &clock); round++)
        if (!task_continues(function->store->task, "typing accesses", -1))
            return false;
    return task_ok(function->store->task);
}

static bool start_again(struct function *function)
{
    memset(function->knowledge.items, 0, function->knowledge.count * sizeof(struct knowledge));
    return run_rounds(function);
}

bool function_derive_views(struct function *function)
{
    if (!find_needed_nodes(function) || !run_rounds(function))
        return false;
    if (!function->has_only_prototypes)
        return !function_add_hints(function) || start_again(function);
    // Here most types come from hints, and each that is found can lead to more.
    for (unsigned pass = 0; pass < MOST_HINT_PASSES; pass++) {
        if (!function_add_hints(function) && !function_add_enclosing_structs(function))
            break;
        if (!start_again(function))
            return false;
    }
    return task_ok(function->store->task);
}

bool function_derive_views_of(struct function *function, const struct value *values, size_t count)
{
    node_list pending AUTO_FREE = {0};
    for (size_t i = 0; i < count; i++)
        need(function, values[i], &pending);
    if (!pending.count)
        return true;
    while (pending.count)
        need_operands(function, pending.items[--pending.count], &pending);
    free(function->knowledge.items);
    function->knowledge.items = NULL;
    return function_derive_views(function);
}
