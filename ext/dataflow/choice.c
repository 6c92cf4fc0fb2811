// Gathers the views of a value at one instruction, and chooses the one that explains an access.
#include "dataflow/views.h"

// For when there is no room for both. A struct says more than the members that are within it.
static bool is_worth_more(const struct view *a, const struct view *b)
{
    if (a->rank != b->rank)
        return a->rank > b->rank;
    return a->type && b->type && a->type->size > b->type->size;
}

void views_add(struct views *views, struct view view)
{
    struct view *weakest = views->items;
    for (struct view *other = views->items; other < views->items + views->count; other++) {
        if (other->type == view.type && other->space == view.space && other->offset == view.offset &&
            other->stride == view.stride) {
            if (view.rank > other->rank || (view.rank == other->rank && view.variable && !other->is_object))
                *other = view;
            return;
        }
        if (!is_worth_more(other, weakest))
            weakest = other;
    }
    if (views->count < MOST_VIEWS)
        views->items[views->count++] = view;
    else if (is_worth_more(&view, weakest))
        *weakest = view;
}

static enum rank rank_at(const struct function *function, const struct fact *fact, uint32_t step)
{
    if (fact->first <= step && step < fact->end)
        return RANK_ACTIVE;
    if (step_dominates(function, fact->first, step))
        return fact->is_hint ? RANK_LATER : RANK_EARLIER;
    return step_dominates(function, step, fact->first) ? RANK_LATER : RANK_ELSEWHERE;
}

struct view view_of_fact(const struct fact *fact, int64_t offset, enum rank rank)
{
    return (struct view){.type = fact->type,
                         .variable = fact->variable,
                         .offset = minus(offset, fact->offset),
                         .rank = rank,
                         .is_object = fact->is_object,
                         .is_marked = fact->is_marked,
                         .is_spill = fact->is_object && !fact->is_permanent && !has_parts(fact->type)};
}

static enum view_space space_of(const struct function *function, uint32_t node)
{
    if (node == NODE_ADDRESS || node == NODE_THREAD_DATA)
        return node == NODE_ADDRESS ? SPACE_STATIC : SPACE_THREAD;
    return node == function->stack_node ? SPACE_STACK : node == NODE_ALIGNED_STACK ? SPACE_ALIGNED_STACK : SPACE_TYPE;
}

// What is said about the memory that a value was loaded from holds for the value, unless that memory has changed.
static void add_contents_views(struct function *function, struct value value, uint32_t step, struct views *views)
{
    const struct node *load = node_of(function, value);
    uint32_t load_step = load->step, contents = load->contents;
    node_each_fact (fact, function, contents) {
        bool is_current = rank_at(function, fact, load_step) == RANK_ACTIVE;
        enum rank rank = rank_at(function, fact, step);
        views_add(views, view_of_fact(fact, value.offset, is_current ? RANK_DERIVED : lower_rank(rank, RANK_LATER)));
    }
}

void views_of(struct function *function, struct value value, uint32_t step, struct views *views)
{
    const struct knowledge *knowledge = knowledge_of(function, value.node);
    enum view_space space = space_of(function, value.node);
    views->count = 0;
    if (space) {
        views_add(views, (struct view){.space = space, .offset = value.offset, .rank = RANK_DERIVED});
        return;
    }
    for (unsigned i = 0; knowledge && i < knowledge->views.count; i++) {
        views->items[views->count] = knowledge->views.items[i];
        views->items[views->count++].offset = plus(knowledge->views.items[i].offset, value.offset);
    }
    // Code that is not position-independent indexes a variable by adding its address as a displacement.
    // Where many pointers have no type, an offset in a large struct must not pass for that of a per-CPU variable.
    uint64_t address;
    bool may_be_offset =
        function->has_only_prototypes && knowledge && knowledge->modulus == 1 && (uint64_t)value.offset < INT32_MAX;
    if (!views->count && knowledge && !may_be_offset &&
        value_address(function, constant(plus(value.offset, knowledge->residue)), &address) &&
        (address >= LOWEST_FIXED_ADDRESS || knowledge->modulus != 1))
        views_add(views, (struct view){.space = SPACE_STATIC,
                                       .offset = (int64_t)address,
                                       .stride = knowledge->modulus,
                                       .rank = RANK_DERIVED});
    node_each_fact (fact, function, value.node) {
        struct view view = view_of_fact(fact, value.offset, rank_at(function, fact, step));
        if (knowledge && view.type->size && !view.is_object && !(knowledge->step % view.type->size))
            view.stride = knowledge->step;
        views_add(views, view);
    }
    if (node_of(function, value)->kind == KIND_LOAD)
        add_contents_views(function, value, step, views);
}

static void add_static_variable(struct function *function, const struct view *space, int64_t bias, struct views *views)
{
    struct static_variable variable;
    uint64_t address = space->offset & low_bits(function->word_size * 8);
    // This is a per-CPU pointer of no known type, and not an index into whichever variable comes first.
    if (function->has_only_prototypes && space->stride == 1 && address < LOWEST_FIXED_ADDRESS)
        return;
    if (function->store->source->variable_at(function->store, function->body.unit,
                                             bias ? REACH_OWN_UNIT : REACH_ALL_UNITS, space->space == SPACE_THREAD,
                                             address + bias, &variable))
        views_add(views, (struct view){.type = variable.type,
                                       .variable = variable.name,
                                       .offset = (int64_t)(address - variable.address),
                                       .stride = space->stride,
                                       .rank = space->rank,
                                       .is_object = true});
}

static void add_variables(struct function *function, const struct view *space, uint32_t step, struct views *views)
{
    const uint32_t nodes[] = {[SPACE_STATIC] = NODE_ADDRESS,
                              [SPACE_THREAD] = NODE_THREAD_DATA,
                              [SPACE_STACK] = function->stack_node,
                              [SPACE_ALIGNED_STACK] = NODE_ALIGNED_STACK};
    int64_t slack = bias_allowed(space);
    if (space->space == SPACE_STATIC || space->space == SPACE_THREAD) {
        add_static_variable(function, space, 0, views);
        if (slack) {
            add_static_variable(function, space, slack, views);
            add_static_variable(function, space, -slack, views);
        }
    }
    views_add_objects(function, space, nodes[space->space], step, views);
}

void views_name_variables(struct function *function, uint32_t step, struct views *views)
{
    for (unsigned i = views->count; i--;) {
        struct view space = views->items[i];
        if (space.space) {
            views->items[i] = views->items[--views->count];
            add_variables(function, &space, step, views);
        }
    }
}

bool ends_in_flexible_array(struct type *type)
{
    type_read_members(type);
    const struct type *last = type->member_count ? type->members[type->member_count - 1].type : NULL;
    return last && last->kind == TYPE_ARRAY && !last->count;
}

bool view_paths(const struct view *view, struct probe *probe, struct paths *paths)
{
    struct type *type = view->type;
    bool is_scalar = !has_parts(type);
    probe->offset = view->offset;
    probe->stride = view->stride;
    // Past the end of a struct is the next element only if the code is seen to step through elements. Otherwise it is
    // more often a cast to what follows a header.
    if (type->size && !view->is_object &&
        (is_scalar || (view->stride && !(view->stride % type->size) && !ends_in_flexible_array(type)))) {
        probe->offset = wrapped(view->offset, type->size);
        probe->stride = 0;
    }
    if (!paths_find(type, probe, paths))
        return false;
    if (view->is_marked && !is_scalar)
        return paths->fit == FIT_EXACT || !probe->size;
    if (!is_scalar || view->is_object || paths->fit == FIT_EXACT)
        return true;
    // Any other size through a pointer to a scalar is a cast, unless the loop was vectorised or a flag is tested.
    return paths->fit == FIT_WIDE ? probe->is_float : !probe->size || (probe->bits && probe->offset == view->offset);
}

// How well a view explains an access. Two are compared member by member, in this order, and the first difference
// decides.
struct merit {
    bool suits;       // some member has the offset, the size and the stride
    bool is_unbiased; // see FIT_BIASED
    bool has_members; // within a struct, a pointer to one of its scalars says less than the struct does
    bool is_strong;
    bool is_exact;  // the member has the access's size
    bool is_inside; // the type itself, and not another element of an array
    uint8_t rank;
    bool is_specific; // no mere pointer to bytes
};
_Static_assert(sizeof(struct merit) == 8, "merits are compared as bytes");

static int compare_merits(const struct merit *a, const struct merit *b)
{
    return memcmp(a, b, sizeof *a);
}

struct candidate {
    const struct view *view;
    struct probe probe;
    struct merit merit;
};

static struct merit merit_of(const struct view *view, const struct paths *paths)
{
    // An array of bytes is often storage for some other type.
    const struct path_step *last = paths->items->length ? &paths->items->steps[paths->items->length - 1] : NULL;
    bool is_storage = last && !last->member && last->type->size == 1;
    bool is_weak_guess = !is_strong(view) && paths->fit != FIT_EXACT;
    return (struct merit){.suits = true,
                          .is_unbiased = paths->fit != FIT_BIASED,
                          .has_members = has_members(view) && !is_weak_guess,
                          .is_strong = is_strong(view),
                          .is_exact = paths->fit == FIT_EXACT && !is_storage,
                          .is_inside = view->offset >= 0 && view->offset < view->type->size,
                          .rank = view->rank,
                          .is_specific = view->type->kind != TYPE_INTEGER || view->type->size > 1};
}

// Whether the outer candidate's path leads through the inner one's type, so that both describe the same memory.
static bool encloses(const struct candidate *outer, const struct candidate *inner)
{
    struct paths paths;
    struct probe probe = outer->probe;
    bool is_indexed = outer->probe.stride || inner->probe.stride;
    if (type_equals(outer->view->type, inner->view->type))
        return outer->probe.offset == inner->probe.offset || is_indexed;
    probe.enclosed = inner->view->type;
    if (!paths_find(outer->view->type, &probe, &paths))
        return false;
    const struct path_step *step = path_step_into(paths.items, inner->view->type);
    if (step)
        return step->within == inner->probe.offset || is_indexed;
    // Signedness and typedefs aside, one scalar is as good as another.
    const struct type *leaf = path_end(paths.items, outer->view->type);
    return !has_parts(inner->view->type) && leaf->size == inner->view->type->size && has_parts(outer->view->type);
}

// Structs that begin with the same members are cast to each other; the smaller is then the one that is sure to be
// there.
static bool share_member(const struct candidate *a, const struct candidate *b)
{
    const struct candidate *both[] = {a, b};
    const char *names[2];
    struct paths paths;
    for (unsigned i = 0; i < LENGTH(both); i++) {
        if (!paths_find(both[i]->view->type, &both[i]->probe, &paths) || !paths.items->length)
            return false;
        const struct member *member = paths.items->steps[paths.items->length - 1].member;
        names[i] = member ? member->name : NULL;
    }
    return a->probe.offset == b->probe.offset && same_text(names[0], names[1]);
}

// Code that handles several elements at once casts their address to a pointer to a vector.
static bool is_vector_of(const struct candidate *vector, const struct candidate *element)
{
    int64_t size = vector->view->type->size, element_size = element->view->type->size;
    bool is_element = element_size == 1 || (element->view->stride && element_size && !(size % element_size));
    return vector->probe.is_float && size == vector->probe.size && is_element && element_size < size;
}

// The outermost trusted candidate around `best`, unless two of them disagree.
static const struct candidate *outermost(const struct candidate *candidates, unsigned count,
                                         const struct candidate *best)
{
    const struct candidate *outer = best;
    for (const struct candidate *other = candidates; other < candidates + count; other++) {
        if (other == best || !other->merit.suits || other->view->type->size < best->view->type->size ||
            (!is_strong(other->view) && other->view->rank < best->view->rank) || !encloses(other, best))
            continue;
        bool is_same = type_equals(other->view->type, outer->view->type);
        if (is_same ? other->view->is_object && !outer->view->is_object : outer == best || encloses(other, outer))
            outer = other;
        else if (!is_same && !encloses(outer, other))
            return best;
    }
    return outer;
}

// In `outer->array[i - 1]`, the index is added to a pointer into whatever precedes the array. That is no array itself.
static const struct candidate *unless_within_array(const struct candidate *candidates, unsigned count,
                                                   const struct candidate *best)
{
    for (const struct candidate *other = candidates;
         best->view->stride && !best->probe.stride && other < candidates + count; other++)
        if (other->merit.suits && is_strong(other->view) && other->probe.stride == best->view->stride &&
            is_aggregate(other->view->type) && other->view->type->size > best->view->type->size)
            return other;
    return best;
}

// A virtual base is where the object's most derived class puts it.
static bool misplaces_virtual_base(const struct views *views, const struct view *view, const struct paths *paths)
{
    const struct member *first = paths->items->length ? paths->items->steps[0].member : NULL;
    for (unsigned i = 0; first && first->vtable_slot && !view->is_object && i < views->count; i++)
        if (views->items[i].type->size > view->type->size)
            return true;
    return false;
}

// Where no variable names the struct around a member, a pointer to the member is all that is known, and its accesses
// land outside it. They must not be taken for other elements, nor for more of a last member that has one element.
static bool overreaches(const struct function *function, const struct view *view, int64_t access_size,
                        const struct paths *paths)
{
    int64_t size = view->type->size;
    if (!function->has_only_prototypes || !is_aggregate(view->type))
        return false;
    if (view->offset >= 0 && view->offset < size)
        return !is_strong(view) && access_size > size - view->offset;
    for (unsigned i = 0; i < paths->items->length; i++)
        if (paths->items->steps[i].type->kind == TYPE_ARRAY && !paths->items->steps[i].type->count)
            return false;
    return !view->stride || !is_strong(view) || view->offset < -size || view->offset >= size;
}

// Linux lays `struct page` over `struct folio`, whose own names for the same words say more. Gives the part that has
// those, or else the folio.
static struct type *without_overlaid_page(const struct choice *choice)
{
    struct paths paths;
    struct type *folio = choice->view.type;
    if (!paths_find(folio, &choice->probe, &paths))
        return folio;
    for (const struct path *path = paths.items; path < paths.items + paths.count; path++)
        if (path->length > 1 && path->steps[1].member && !path->steps[1].member->name)
            return path->steps[1].type;
    return folio;
}

// A kernel's constants are in a section that is marked writable.
static bool is_read_only(const struct section *section)
{
    return section && (!(section->flags & SHF_WRITE) || (section->name && starts_with(section->name, ".rodata")));
}

static enum reason reason_for_no_view(const struct function *function, struct value place, const struct views *views)
{
    const struct knowledge *knowledge = knowledge_of(function, place.node);
    for (unsigned i = 0; i < views->count; i++) {
        const struct view *view = &views->items[i];
        const struct section *section =
            image_section_around(function->binary->image, view->offset & low_bits(function->word_size * 8));
        if (view->space == SPACE_STACK || view->space == SPACE_ALIGNED_STACK)
            return REASON_UNNAMED_STACK;
        if (view->space)
            return view->space == SPACE_STATIC && is_read_only(section) ? REASON_CONSTANT : REASON_UNNAMED_STATIC;
    }
    if (knowledge && knowledge->is_conflicted)
        return REASON_CONFLICT;
    for (unsigned i = 0; i < views->count; i++)
        if (views->items[i].type->size)
            return REASON_NO_MEMBER;
    return REASON_UNTYPED;
}

struct choice choose_view(struct function *function, struct value place, uint32_t step, struct probe probe)
{
    struct views views;
    struct paths paths;
    struct candidate candidates[MOST_VIEWS];
    const struct candidate *best = NULL;
    views_of(function, place, step, &views);
    views_name_variables(function, step, &views);
    views_drop_unproven_containers(function, place, step, &views);
    for (unsigned i = 0; i < views.count; i++) {
        struct candidate *candidate = &candidates[i];
        *candidate = (struct candidate){&views.items[i], probe, {0}};
        if (view_paths(candidate->view, &candidate->probe, &paths) &&
            !misplaces_virtual_base(&views, candidate->view, &paths) &&
            !overreaches(function, candidate->view, probe.size, &paths))
            candidate->merit = merit_of(candidate->view, &paths);
        if (candidate->merit.suits && (!best || compare_merits(&candidate->merit, &best->merit) > 0))
            best = candidate;
    }
    if (!best) {
        views_of(function, place, step, &views);
        return (struct choice){.reason = reason_for_no_view(function, place, &views)};
    }
    best = unless_within_array(candidates, views.count, best);
    const struct candidate *outer = outermost(candidates, views.count, best);
    for (const struct candidate *other = candidates; other < candidates + views.count; other++) {
        if (other == best || other == outer || compare_merits(&other->merit, &best->merit))
            continue;
        if (!encloses(outer, other) && !encloses(other, outer)) {
            bool is_cast = share_member(outer, other) || is_vector_of(outer, other) || is_vector_of(other, outer);
            if (!is_strong(other->view) || !is_cast)
                return (struct choice){.reason = REASON_CONFLICT};
            if (other->view->type->size < outer->view->type->size)
                best = outer = other;
            continue;
        }
        // The innermost one tells which member of a union is meant.
        if (other->view->type->size < best->view->type->size)
            best = other;
    }
    struct choice choice = {*outer->view, outer->probe};
    choice.probe.enclosed = best->view->type;
    if (function->has_only_prototypes && best == outer && same_text(outer->view->type->bare_name, "folio"))
        choice.probe.enclosed = without_overlaid_page(&choice);
    return choice;
}
