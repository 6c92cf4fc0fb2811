// Picks, from where the source places a function's variables, what says something about an address.
#include "dataflow/function.h"

// Adds what the piece points to, if it is a pointer.
static void add_pointer(struct function *function, const struct variable_piece *piece)
{
    struct variable_location location = {piece, piece->is_value ? POINTER_IS_VALUE : POINTER_IS_IN_MEMORY};
    struct paths paths;
    struct probe probe = {.offset = piece->offset, .size = function->word_size};
    bool is_member = has_parts(piece->type) && paths_find(piece->type, &probe, &paths) && paths.count == 1;
    location.type = type_target(is_member ? path_end(paths.items, piece->type) : piece->type);
    if (location.type->kind != TYPE_VOID)
        (void)vector_push(&function->locations, location);
    location.type = is_member ? path_marked_element(paths.items, piece->type) : NULL;
    location.is_marked = true;
    if (location.type)
        (void)vector_push(&function->locations, location);
}

// Returns whether that gave the variable a home.
static bool add_object(struct function *function, const struct variable_piece *piece)
{
    const struct location_term *term = &function->body.terms.items[piece->first_term];
    (void)vector_push(&function->locations, (struct variable_location){piece, OBJECT_IS_IN_MEMORY, piece->type});
    if (!piece->is_permanent || piece->term_count != 1 || term->code != LOCATION_FRAME)
        return false;
    return vector_push(&function->homes, (struct home){(uint64_t)term->number + LARGEST_OBJECT, piece->type->size});
}

static void add_piece(struct function *function, const struct variable_piece *piece)
{
    bool is_object = !piece->is_value && !piece->size;
    if (is_object && add_object(function, piece))
        return;
    if ((piece->size ? piece->size : piece->type->size) == function->word_size)
        add_pointer(function, piece);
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
    if (!vector_sort_by(&function->homes, start))
        return false;
    join_overlapping_homes(function);
    return !memory_failed();
}
