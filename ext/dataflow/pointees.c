#include "dataflow/pointees.h"

#include "types/classes.h"
#include "types/generic.h"

// A kernel's generic code is in inline functions and macros, whose variables start with two underscores.
static bool is_own_variable(struct function *function, const struct variable_piece *piece)
{
    if (!piece->name || starts_with(piece->name, "__") || !strcmp(piece->name, "this"))
        return false;
    if (function->binary->is_kernel)
        return !piece->is_inlined || has_parts(piece->type);
    LOCAL_TEXT(path);
    if (function->store->source->read_variable_file)
        function->store->source->read_variable_file(function->store, piece, &path);
    return !is_library_file(text_string(&path));
}

const char *local_holding(struct function *function, uint32_t node)
{
    const struct variable_piece *first = NULL;
    node_each_fact (fact, function, node)
        vector_each (piece, &function->body.pieces) {
            if (first && piece >= first)
                break;
            uint64_t address = function->steps.items[fact->first].address;
            if (piece->name == fact->variable && !piece->is_parameter && piece->low <= address &&
                address <= piece->high && is_own_variable(function, piece))
                first = piece;
        }
    return first ? pool_printable(&function->store->pool, first->name) : NULL;
}

static const struct pointee *keep(struct function *function, const struct pointee *pointee)
{
    return arena_copy(&function->store->arena, pointee, sizeof *pointee);
}

static const struct pointee *pointee_of_symbol(struct function *function, struct value place)
{
    uint64_t address;
    if (!value_address(function, place, &address) || is_in_address_table(function, place))
        return NULL;
    const struct section *section = image_section_around(function->binary->image, address);
    struct symbol_table *symbols = binary_symbols(function->binary);
    struct symbol *symbol = section && (section->flags & SHF_WRITE) ? symbol_table_at(symbols, address) : NULL;
    if (!symbol || symbol->is_code)
        return NULL;
    return keep(function, &(struct pointee){.variable = symbol_name(symbols, symbol), .storage = STORAGE_GLOBAL});
}

static struct pointee pointee_of_choice(struct function *function, struct value place, const struct choice *choice)
{
    struct pointee pointee = {.type = choice->view.type, .probe = choice->probe};
    if (is_on_stack(function, place))
        pointee.storage = STORAGE_TEMPORARY;
    if (!choice->view.is_object || !choice->view.variable)
        return pointee;
    const struct variable_piece *piece = local_object_of(function, &choice->view);
    if (!piece)
        pointee.storage = STORAGE_GLOBAL;
    else
        pointee.storage = is_own_variable(function, piece) ? STORAGE_LOCAL : STORAGE_TEMPORARY;
    pointee.variable = pool_printable(&function->store->pool, choice->view.variable);
    return pointee;
}

// An object may start with an empty member, which no access could be to. A pointer to it still points there.
static struct choice largest_object_around(struct function *function, struct value pointer, uint32_t step)
{
    struct choice choice = {.reason = REASON_UNTYPED};
    struct views views;
    views_of(function, pointer, step, &views);
    views_name_variables(function, step, &views);
    views_drop_unproven_containers(function, pointer, step, &views);
    for (const struct view *view = views.items; view < views.items + views.count; view++) {
        if (!has_members(view) || !is_strong(view) || (!choice.reason && view->type->size <= choice.view.type->size))
            continue;
        int64_t size = view->type->size;
        bool is_element = size && !view->is_object && view->stride && !(view->stride % size);
        int64_t offset = is_element ? wrapped(view->offset, size) : view->offset;
        if (offset >= 0 && offset < size)
            choice = (struct choice){.view = *view, .probe = {.offset = offset}};
    }
    return choice;
}

const struct pointee *pointee_of_access(struct function *function, uint32_t step, struct choice choice)
{
    struct value place = function->steps.items[step].place;
    // The member's class may be described only in another binary.
    if (choice.reason == REASON_NO_MEMBER) {
        struct choice around = largest_object_around(function, place, step);
        if (!around.reason && type_lacks_definition(around.view.type))
            choice = around;
    }
    if (choice.reason)
        return pointee_of_symbol(function, place);
    struct pointee pointee = pointee_of_choice(function, place, &choice);
    pointee.is_accessed = true;
    return keep(function, &pointee);
}

const struct pointee *pointee_of_pointer(struct function *function, struct value pointer, uint32_t step,
                                         struct type *expected, uint64_t length)
{
    if (!function->knowledge.items)
        return pointee_of_symbol(function, pointer);
    struct choice choice = choose_view(function, pointer, step, (struct probe){0});
    // A guess may rest on a prototype that the compiler no longer follows. Where the pointer came from is surer.
    bool has_only_guesses = function->has_only_prototypes || is_on_stack(function, pointer) ||
                            node_of(function, pointer)->kind == KIND_RESULT;
    if (!choice.reason && !is_strong(&choice.view) && !has_only_guesses)
        choice.reason = REASON_UNTYPED;
    if (choice.reason != REASON_CONFLICT && (choice.reason || !has_members(&choice.view))) {
        struct choice around = largest_object_around(function, pointer, step);
        if (!around.reason)
            choice = around;
    }
    if (choice.reason)
        return pointee_of_symbol(function, pointer);
    struct pointee pointee = pointee_of_choice(function, pointer, &choice);
    if (expected && is_aggregate(expected))
        pointee.probe.enclosed = expected;
    pointee.probe.length = length;
    return has_parts(pointee.type) || pointee.storage ? keep(function, &pointee) : NULL;
}
