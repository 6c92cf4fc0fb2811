// Picks, from where the source places a function's variables, what says something about an address.
#include "dataflow/function.h"

// What the part of a variable at `offset` points to; void if it is no pointer.
static struct type *target_within(struct function *function, struct type *type, int64_t offset)
{
    struct paths paths;
    struct probe probe = {.offset = offset, .size = function->word_size};
    if (has_parts(type) && paths_find(type, &probe, &paths) && paths.count == 1)
        type = path_end(paths.items, type);
    return type_target(type);
}

static void add_object(struct function *function, const struct variable_piece *piece)
{
    const struct location_term *term = &function->body.terms.items[piece->first_term];
    (void)vector_push(&function->locations, (struct variable_location){piece, OBJECT_IS_IN_MEMORY, piece->type});
    if (piece->is_permanent && piece->term_count == 1 && term->code == LOCATION_FRAME)
        (void)vector_push(&function->homes, (struct home){(uint64_t)term->number + LARGEST_OBJECT, piece->type->size});
}

static void add_piece(struct function *function, const struct variable_piece *piece)
{
    if (!piece->is_value && !piece->size) {
        add_object(function, piece);
        if (piece->is_permanent)
            return;
    }
    if ((piece->size ? piece->size : piece->type->size) != function->word_size)
        return;
    struct variable_location location = {piece, piece->is_value ? POINTER_IS_VALUE : POINTER_IS_IN_MEMORY,
                                         target_within(function, piece->type, piece->offset)};
    if (location.type->kind != TYPE_VOID)
        (void)vector_push(&function->locations, location);
}

// Variables of different scopes share places.
static void join_overlapping_homes(struct function *function)
{
    size_t count = 0;
    vector_each (home, &function->homes) {
        struct home *last = count ? &function->homes.items[count - 1] : NULL;
        uint64_t distance = last ? home->start - last->start : 0;
        if (!last || distance > (uint64_t)last->size)
            function->homes.items[count++] = *home;
        else if (plus((int64_t)distance, home->size) > last->size)
            last->size = plus((int64_t)distance, home->size);
    }
    function->homes.count = count;
}

bool function_read_variables(struct function *function)
{
    const struct function_body *body = &function->body;
    function->frame_register = body->frame_base == FRAME_BASE_IN_REGISTER ? body->frame_register : NO_REGISTER;
    if (body->frame_base == FRAME_BASE_CANONICAL)
        function->frame_base = (struct value){function->stack_node, function->abi->entry_frame_size};
    vector_each (piece, &body->pieces)
        add_piece(function, piece);
    if (!vector_sort_by_key(&function->homes))
        return false;
    join_overlapping_homes(function);
    return !memory_failed();
}
