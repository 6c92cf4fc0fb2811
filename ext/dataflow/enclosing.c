// Finds the struct around a pointer, where no variable names it. C code goes from a member to its container, as from a
// `struct sock` to a `struct tcp_sock`, with a cast that leaves no trace but accesses outside the member. Those, and
// the other members that the pointer is passed as, are tried against every struct that has such a member.
#include "btf/source.h"
#include "dataflow/views.h"

enum { MOST_TRIED = 4000, MOST_LEVELS = 8, MOST_FITS = 24 };

// The node points `offset` bytes into a `type`.
struct enclosure {
    struct type *type;
    int64_t offset;
};

struct node_access {
    uint64_t node;
    uint32_t step;
    bool is_explained; // by a struct that the node is known to point into
};

// All that is known about one node, and the structs that have been found to suit it.
struct puzzle {
    struct function *function;
    struct node_access *accesses, *end;
    int64_t low, high;   // of the bytes that are accessed, from the node
    struct views pieces; // the structs that it is known to point into, or near
    unsigned tried, fit_count;
    struct enclosure fits[MOST_FITS];
};

static struct probe probe_of(const struct function *function, const struct step *step)
{
    return (struct probe){.size = step->access_size,
                          .is_dereferenced =
                              step->data.node >= NODE_ENTRY && node_of(function, step->data)->is_dereferenced};
}

static bool has_piece(struct enclosure outer, const struct view *piece)
{
    struct paths paths;
    struct probe probe = {.offset = minus(outer.offset, piece->offset), .enclosed = piece->type};
    if (!probe.offset && type_equals(outer.type, piece->type))
        return true;
    const struct path_step *step =
        paths_find(outer.type, &probe, &paths) ? path_step_into(paths.items, piece->type) : NULL;
    return step && !step->within;
}

static bool has_member_for(const struct function *function, struct enclosure outer, const struct step *step)
{
    struct paths paths;
    struct probe probe = probe_of(function, step);
    probe.offset = plus(outer.offset, step->place.offset);
    if (!paths_find(outer.type, &probe, &paths))
        return false;
    const struct type *member = path_end(paths.items, outer.type);
    // Compilers merge stores, and test a flag by its byte.
    if (paths.fit == FIT_WIDE)
        return step->access == ACCESS_STORE || step->access_size > function->word_size || paths.items->length > 1;
    if (paths.fit == FIT_PART)
        return member->kind == TYPE_INTEGER;
    bool holds_address = probe.is_dereferenced && step->access == ACCESS_LOAD && probe.size == function->word_size;
    return !holds_address || member->kind == TYPE_POINTER || member->size == function->word_size;
}

static bool suits(const struct puzzle *puzzle, struct enclosure outer)
{
    if (plus(outer.offset, puzzle->low) < 0 || plus(outer.offset, puzzle->high) > outer.type->size)
        return false;
    for (const struct node_access *access = puzzle->accesses; access < puzzle->end; access++)
        if (!access->is_explained &&
            !has_member_for(puzzle->function, outer, &puzzle->function->steps.items[access->step]))
            return false;
    for (unsigned i = 0; i < puzzle->pieces.count; i++)
        if (!has_piece(outer, &puzzle->pieces.items[i]))
            return false;
    return true;
}

static void add_fit(struct puzzle *puzzle, struct enclosure fit)
{
    for (unsigned i = 0; i < puzzle->fit_count; i++)
        if (puzzle->fits[i].offset == fit.offset && type_equals(puzzle->fits[i].type, fit.type))
            return;
    puzzle->fits[puzzle->fit_count++] = fit;
}

// Goes outwards until a struct suits. False if there were too many to try them all.
static bool search_around(struct puzzle *puzzle, struct enclosure inner, unsigned level)
{
    embedding_list embeddings AUTO_FREE = {0};
    btf_embeddings_of(inner.type, &embeddings);
    puzzle->tried += embeddings.count;
    if (puzzle->tried > MOST_TRIED)
        return false;
    vector_each (embedding, &embeddings) {
        struct enclosure outer = {embedding->outer, plus(inner.offset, embedding->offset)};
        if (outer.type->bare_name && suits(puzzle, outer))
            add_fit(puzzle, outer);
        else if (level < MOST_LEVELS && is_aggregate(outer.type) && !search_around(puzzle, outer, level + 1))
            return false;
        if (puzzle->fit_count == MOST_FITS)
            return false;
    }
    return true;
}

// Linux starts the names of a subsystem's functions and structs with one word.
static bool share_first_word(const char *a, const char *b)
{
    a += strspn(a, "_");
    b += strspn(b, "_");
    size_t length = strcspn(a, "_.");
    return length == strcspn(b, "_.") && !strncmp(a, b, length);
}

// NULL unless one stands out.
static const struct enclosure *best_fit(const struct puzzle *puzzle)
{
    const struct enclosure *best = NULL;
    if (puzzle->fit_count == 1)
        return puzzle->fits;
    for (const struct enclosure *fit = puzzle->fits; fit < puzzle->fits + puzzle->fit_count; fit++) {
        if (!share_first_word(fit->type->bare_name, puzzle->function->type->bare_name))
            continue;
        if (best)
            return NULL;
        best = fit;
    }
    return best;
}

static bool is_explained(const struct puzzle *puzzle, const struct step *step)
{
    for (const struct view *piece = puzzle->pieces.items; piece < puzzle->pieces.items + puzzle->pieces.count;
         piece++) {
        int64_t offset = plus(piece->offset, step->place.offset);
        if (offset >= 0 && (offset < piece->type->size || ends_in_flexible_array(piece->type)))
            return true;
    }
    return false;
}

// False if the node is no plain pointer to structs, or if those explain every access.
static bool gather(struct puzzle *puzzle)
{
    struct function *function = puzzle->function;
    struct views views;
    views_of(function, (struct value){puzzle->accesses->node, 0}, puzzle->accesses->step, &views);
    for (const struct view *view = views.items; view < views.items + views.count; view++) {
        if (view->space || view->stride || view->is_object)
            return false;
        if (is_aggregate(view->type) && view->type->size)
            views_add(&puzzle->pieces, *view);
    }
    bool has_unexplained = false;
    puzzle->low = INT64_MAX;
    puzzle->high = INT64_MIN;
    for (struct node_access *access = puzzle->accesses; access < puzzle->end; access++) {
        const struct step *step = &function->steps.items[access->step];
        if (step->place.offset < puzzle->low)
            puzzle->low = step->place.offset;
        if (plus(step->place.offset, step->access_size) > puzzle->high)
            puzzle->high = plus(step->place.offset, step->access_size);
        access->is_explained = is_explained(puzzle, step);
        has_unexplained |= !access->is_explained;
    }
    return puzzle->pieces.count && has_unexplained;
}

// The struct is sure to be there only once an access has shown it. For a parameter, containers.c finds the other
// places where that is so.
static void add_facts(const struct puzzle *puzzle, const struct enclosure *fit)
{
    enum { MOST_FACTS = 32 };
    struct function *function = puzzle->function;
    uint32_t node = puzzle->accesses->node;
    struct fact fact = {.type = fit->type, .offset = minus(0, fit->offset), .first = NO_STEP};
    if (node < NODE_ENTRY + REGISTER_COUNT) {
        fact.first = fact.end = function->entry_step;
        function_add_fact(function, node, fact);
        return;
    }
    unsigned count = 0;
    for (const struct node_access *access = puzzle->accesses; access < puzzle->end && count < MOST_FACTS; access++) {
        if (access->is_explained || (count && step_dominates(function, fact.first, access->step)))
            continue;
        fact.first = fact.end = access->step;
        function_add_fact(function, node, fact);
        count++;
    }
}

static bool solve(struct puzzle *puzzle)
{
    if (puzzle->accesses->node < NODE_ENTRY || !gather(puzzle))
        return false;
    const struct view *largest = puzzle->pieces.items;
    for (const struct view *piece = largest; piece < puzzle->pieces.items + puzzle->pieces.count; piece++)
        if (piece->type->size > largest->type->size)
            largest = piece;
    if (!search_around(puzzle, (struct enclosure){largest->type, largest->offset}, 0))
        return false;
    const struct enclosure *fit = best_fit(puzzle);
    if (!fit)
        return false;
    add_facts(puzzle, fit);
    return true;
}

bool function_add_enclosing_structs(struct function *function)
{
    LOCAL_VECTOR(struct node_access, accesses);
    vector_each (step, &function->steps)
        if (step->access && function->blocks.items[step->block].order)
            (void)vector_push(&accesses, (struct node_access){step->place.node, step - function->steps.items});
    if (!vector_sort_by(&accesses, node))
        return false;
    bool has_added = false;
    for (size_t first = 0, end; first < accesses.count; first = end) {
        end = vector_count_up_to(&accesses, node, accesses.items[first].node);
        struct puzzle puzzle = {function, accesses.items + first, accesses.items + end};
        has_added |= solve(&puzzle);
        if (puzzle.tried && !task_continues(function->store->task, "typing accesses", -1))
            return false;
    }
    return has_added;
}
