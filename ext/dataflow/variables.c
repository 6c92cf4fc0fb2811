// Reads where a function's variables are, those of inlined code included, and where its calls return to.
#include "dataflow/function.h"

struct variable {
    struct type *type;
    const char *name;
    bool is_permanent;
};

static bool is_register_location(const Dwarf_Op *operation)
{
    return (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31) || operation->atom == DW_OP_regx;
}

// What the part of a variable at `offset` points to; void if it is no pointer.
static struct type *target_within(struct function *function, struct type *type, int64_t offset)
{
    struct paths paths;
    struct probe probe = {.offset = offset, .size = function->word_size};
    if (type->kind >= TYPE_ARRAY && paths_find(function->store, type, &probe, &paths) && paths.count == 1)
        type = path_end(paths.items, type);
    return type_target(function->store, type);
}

// `size` is 0 for the whole variable.
static void add_piece(struct function *function, const struct variable *variable, struct variable_location location,
                      int64_t offset, uint64_t size)
{
    if (!location.count)
        return;
    const Dwarf_Op *last = &location.operations[location.count - 1];
    bool is_value = is_register_location(last) || last->atom == DW_OP_stack_value;
    if (is_value && variable->is_permanent && !function->tracks_variables)
        return;
    location.count -= last->atom == DW_OP_stack_value;
    location.variable = variable->name;
    if (!is_value && !size) {
        location.mode = OBJECT_IS_IN_MEMORY;
        location.type = variable->type;
        location.is_permanent = variable->is_permanent;
        (void)vector_push(&function->locations, location);
        if (variable->is_permanent && location.count == 1 && last->atom == DW_OP_fbreg)
            (void)vector_push(&function->homes, (struct home){last->number + LARGEST_OBJECT, variable->type->size});
        if (variable->is_permanent)
            return;
    }
    if ((size ? size : (uint64_t)variable->type->size) != function->word_size)
        return;
    location.mode = is_value ? POINTER_IS_VALUE : POINTER_IS_IN_MEMORY;
    location.type = target_within(function, variable->type, offset);
    if (location.type->kind != TYPE_VOID)
        (void)vector_push(&function->locations, location);
}

static void add_location(struct function *function, const struct variable *variable, struct variable_location whole)
{
    struct variable_location piece = whole;
    int64_t offset = 0;
    piece.count = 0;
    for (size_t i = 0; i < whole.count; i++) {
        const Dwarf_Op *operation = &whole.operations[i];
        if (operation->atom != DW_OP_piece) {
            piece.count++;
            continue;
        }
        add_piece(function, variable, piece, offset, operation->number);
        offset = plus(offset, (int64_t)operation->number);
        piece.operations = operation + 1;
        piece.count = 0;
    }
    if (!offset)
        add_piece(function, variable, whole, 0, 0);
}

static void read_variable(struct function *function, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    if (!dwarf_attr(die, DW_AT_location, &attribute))
        return;
    struct variable variable = {type_of(function->store, die), dwarf_diename(die),
                                !dwarf_formblock(&attribute, &block)};
    if (variable.type->kind < (variable.is_permanent ? TYPE_INTEGER : TYPE_POINTER))
        return;
    Dwarf_Op *operations;
    Dwarf_Addr base, low, high;
    size_t count;
    if (!variable.is_permanent) {
        for (ptrdiff_t at = 0; (at = dwarf_getlocations(&attribute, at, &base, &low, &high, &operations, &count)) > 0;)
            add_location(function, &variable, (struct variable_location){low, high, operations, .count = count});
    } else if (!dwarf_getlocation(&attribute, &operations, &count)) {
        for (ptrdiff_t at = 0; (at = dwarf_ranges(scope, at, &base, &low, &high)) > 0;)
            add_location(function, &variable, (struct variable_location){low, high, operations, .count = count});
    }
}

static void read_call_site(struct function *function, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    if (!dwarf_formaddr(dwarf_attr(die, DW_AT_call_return_pc, &attribute), &address) || !dwarf_lowpc(die, &address))
        (void)vector_push(&function->call_sites, (struct placed_die){address, *die});
}

// `scope` is the nearest entry that has addresses.
static void read_scope(struct function *function, Dwarf_Die *parent, Dwarf_Die *scope, unsigned depth)
{
    if (depth > 8 * MOST_NESTING)
        return;
    if (dwarf_hasattr(parent, DW_AT_ranges) || dwarf_hasattr(parent, DW_AT_low_pc))
        scope = parent;
    die_each_child (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            read_variable(function, &child, scope);
        else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            read_call_site(function, &child);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
                 tag == DW_TAG_GNU_formal_parameter_pack)
            read_scope(function, &child, scope, depth + 1);
    }
}

static void read_frame_base(struct function *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operation;
    size_t count;
    function->frame_register = NO_REGISTER;
    if (!dwarf_attr(&function->die, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation(&attribute, &operation, &count) || count != 1)
        return;
    if (operation->atom == DW_OP_call_frame_cfa)
        function->frame_base = (struct value){function->stack_node, function->abi->entry_frame_size};
    else if (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31)
        function->frame_register = operation->atom - DW_OP_reg0;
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
    // Without tracking, gcc gives a variable one register for its whole scope, whatever else the register holds.
    const char *option = strstr(die_producer(&function->unit), "-fno-var-tracking");
    function->tracks_variables = !option || starts_with(option, "-fno-var-tracking-");
    read_frame_base(function);
    read_scope(function, &function->die, &function->die, 0);
    if (!vector_sort_by_key(&function->homes) || !vector_sort_by_key(&function->call_sites))
        return false;
    join_overlapping_homes(function);
    return !memory_failed();
}
