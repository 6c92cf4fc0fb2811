// What symbolic values point to. A view is one claim about a value, such as "16 bytes into a struct node". A value can
// have several, from the variables that hold it and from how it was computed. They travel along the function's
// arithmetic and loads, and each access then takes the one that explains it best.
#pragma once

#include "dataflow/function.h"
#include "dataflow/reason.h"

// How far a view can be trusted at one instruction, from least to most.
enum rank {
    RANK_ELSEWHERE, // a variable holds the value on some other path
    RANK_LATER,     // a variable holds it further on, or a use suggests the type
    RANK_DERIVED,   // it follows from how the value was computed
    RANK_EARLIER,   // a variable held it on every path to here
    RANK_ACTIVE,    // a variable holds it here
};

// Which variable an address in one of these spaces belongs to is only known once the last offset has been added.
enum view_space { SPACE_TYPE, SPACE_STATIC, SPACE_THREAD, SPACE_STACK, SPACE_ALIGNED_STACK };

// A pointer `offset` bytes into a type or a space, plus an unknown multiple of `stride`.
struct view {
    struct type *type;
    const char *variable;
    int64_t offset;
    uint64_t stride;
    uint8_t space, rank;
    bool is_object;    // one object, and not perhaps an element of an array
    bool is_marked;    // see type_marked_element; the pointer may lead to plain bytes as well
    bool is_spill;     // a scalar variable that is in memory only for a while
    uint8_t unused[3]; // see struct choice
};

// One value can have several: a struct and its first member, or both sides of a cast.
enum { MOST_VIEWS = 10 };
struct views {
    unsigned count;
    struct view items[MOST_VIEWS];
};

// What is worked out for each node that an address depends on.
struct knowledge {
    struct views views;
    uint64_t modulus; // as a number, it is `residue` plus a multiple of this
    int64_t residue;
    uint64_t step;             // by which a loop advances it
    uint32_t derived, changed; // when, by a clock that ticks for each node
    bool is_resolved, is_conflicted, is_per_cpu_offset, is_canary;
};

// The view that explains an access, or the reason why none does. Equal ones are found by their bytes, so it and its
// members have no padding.
struct choice {
    struct view view;
    struct probe probe; // as paths_find takes it for the view's type
    enum reason reason;
    bool may_borrow; // as in a typing
    uint8_t unused[3];
};
ASSERT_KEY(struct choice, view, probe, reason, may_borrow, unused);

// choice.c
void views_add(struct views *views, struct view view);
struct view view_of_fact(const struct fact *fact, int64_t offset, enum rank rank);
void views_of(struct function *function, struct value value, uint32_t step, struct views *views);
// Replaces the views of spaces with views of the variables there.
void views_name_variables(struct function *function, uint32_t step, struct views *views);
bool ends_in_flexible_array(struct type *type);
// Sets the probe's offset and stride from the view. False if no member suits the access.
bool view_paths(const struct view *view, struct probe *probe, struct paths *paths);
struct choice choose_view(struct function *function, struct value place, uint32_t step, struct probe probe);

// frame.c
bool function_find_temporaries(struct function *function);
// Adds what the facts about `node`, which is the start of a space, say is at the place that `space` points to.
void views_add_objects(struct function *function, const struct view *space, uint32_t node, uint32_t step,
                       struct views *views);

// containers.c
void views_drop_unproven_containers(const struct function *function, struct value place, uint32_t step,
                                    struct views *views);

// views.c
bool function_derive_views(struct function *function);
// Views are derived only for what some access depends on. This derives them for other values too.
bool function_derive_views_of(struct function *function, const struct value *values, size_t count);
// The type of the function that a step calls, by name or through a value. NULL if it is not known.
struct type *callee_type(struct function *function, uint32_t step, struct value through);

// enclosing.c. True if it added any facts.
bool function_add_enclosing_structs(struct function *function);

// merges.c
void merge_inputs(struct function *function, uint32_t index, struct knowledge *knowledge);

// hints.c. True if it added any.
bool function_add_hints(struct function *function);

static inline struct knowledge *knowledge_of(const struct function *function, uint32_t node)
{
    uint32_t position = function->nodes.items[node].knowledge;
    return position ? &function->knowledge.items[position - 1] : NULL;
}

// The constant part of `array[i - 1]` lies one element outside the variable.
static inline int64_t bias_allowed(const struct view *space)
{
    enum { LARGEST_ELEMENT = 4096 };
    return space->stride < LARGEST_ELEMENT ? (int64_t)space->stride : 0;
}

static inline enum rank lower_rank(enum rank a, enum rank b)
{
    return a < b ? a : b;
}

// Whether it holds on every path to the instruction.
static inline bool is_strong(const struct view *view)
{
    return view->rank >= RANK_DERIVED;
}

static inline bool has_members(const struct view *view)
{
    return view->type && is_aggregate(innermost_element(view->type));
}

#define node_each_fact(fact, function, node)                                                                           \
    for (const struct fact *(fact) = fact_at(function, (function)->nodes.items[node].last_fact); (fact);               \
         (fact) = fact_at(function, (fact)->earlier))

static inline const struct fact *fact_at(const struct function *function, uint32_t position)
{
    return position ? &function->facts.items[position - 1] : NULL;
}
