// Reads type entries into the model.
#include "dwarf/reader.h"

static struct type *read_type(struct type_store *store, Dwarf_Die *die, unsigned depth);

static struct type *referenced_type(struct type_store *store, Dwarf_Die *die, unsigned attribute, unsigned depth)
{
    Dwarf_Die target;
    return die_reference(die, attribute, &target) ? read_type(store, &target, depth + 1) : &store->void_type;
}

struct type *new_type(struct type_store *store, Dwarf_Die *die, enum type_kind kind, uint64_t size)
{
    struct type_origin origin = {.die = *die, .named_die = *die};
    struct type *type = type_new(store, kind, size, arena_copy(&store->arena, &origin, sizeof origin));
    if (type->origin)
        type->bare_name = dwarf_diename(die);
    return type;
}

static struct type *read_function(struct type_store *store, Dwarf_Die *die)
{
    struct type *type = new_type(store, die, TYPE_FUNCTION, 0);
    if (!type->origin || dwarf_tag(die) != DW_TAG_subprogram)
        return type;
    type->never_returns = dwarf_hasattr_integrate(die, DW_AT_noreturn);
    type->is_assembly = die_language(die) == DW_LANG_Mips_Assembler;
    type->is_defined = !dwarf_hasattr(die, DW_AT_declaration);
    type->is_copy = dwarf_hasattr(die, DW_AT_abstract_origin);
    return type;
}

static struct type *read_aggregate(struct type_store *store, Dwarf_Die *die, uint64_t size)
{
    struct type *type = new_type(store, die, dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT, size);
    if (!type->origin || !dwarf_hasattr(die, DW_AT_declaration))
        return type;
    type->is_declaration = true;
    // C cannot access what it only declares, so its units define all they need unless they were told not to.
    type->is_opaque = die_is_in_c(die) && !strstr(die_producer(die), "-femit-struct-debug");
    return type;
}

static struct type *read_array(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    int64_t counts[MOST_NESTING / 4];
    unsigned dimensions = 0;
    die_each_child (child, die)
        if (dwarf_tag(&child) == DW_TAG_subrange_type && dimensions < LENGTH(counts))
            counts[dimensions++] =
                bounded(die_number(&child, DW_AT_count, die_number(&child, DW_AT_upper_bound, UINT64_MAX) + 1));
    struct type *type = type_definition(referenced_type(store, die, DW_AT_type, depth));
    while (dimensions--) {
        uint64_t size;
        bool overflows = __builtin_mul_overflow(counts[dimensions], type->size, &size);
        struct type *array = new_type(store, die, TYPE_ARRAY, overflows ? 0 : size);
        if (array->kind != TYPE_ARRAY)
            return array;
        array->element = type;
        array->count = array->size ? counts[dimensions] : 0;
        origin_of(array)->dimension = dimensions;
        type = array;
    }
    return type;
}

static struct type *read_typedef(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    struct type *target = referenced_type(store, die, DW_AT_type, depth);
    if (!is_aggregate(target) || target->bare_name)
        return target;
    struct type *type = new_type(store, die, target->kind, target->size);
    if (type->kind == target->kind)
        origin_of(type)->die = origin_of(target)->die;
    return type;
}

static struct type *read_sized_type(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    uint64_t size = die_number(die, DW_AT_byte_size, 0), encoding;
    int tag = dwarf_tag(die);
    struct type *type;
    switch (tag) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return new_type(store, die, TYPE_POINTER, size ? size : catalog_of(store)->binary->image->address_size);
    case DW_TAG_ptr_to_member_type:
        size = catalog_of(store)->binary->image->address_size;
        type = referenced_type(store, die, DW_AT_type, depth);
        return new_type(store, die, TYPE_INTEGER, type->kind == TYPE_FUNCTION ? 2 * size : size);
    case DW_TAG_enumeration_type: return new_type(store, die, TYPE_INTEGER, size);
    case DW_TAG_base_type:
        encoding = die_number(die, DW_AT_encoding, 0);
        return new_type(store, die,
                        encoding == DW_ATE_float || encoding == DW_ATE_complex_float ? TYPE_FLOAT : TYPE_INTEGER, size);
    default: return is_aggregate_tag(tag) ? read_aggregate(store, die, size) : &store->void_type;
    }
}

static struct type *read_new_type(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    if (dwarf_hasattr(die, DW_AT_signature))
        return referenced_type(store, die, DW_AT_signature, depth);
    switch (dwarf_tag(die)) {
    case DW_TAG_typedef: return read_typedef(store, die, depth);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
    case DW_TAG_immutable_type: return referenced_type(store, die, DW_AT_type, depth);
    case DW_TAG_array_type: return read_array(store, die, depth);
    case DW_TAG_subprogram:
    case DW_TAG_subroutine_type: return read_function(store, die);
    default: return read_sized_type(store, die, depth);
    }
}

static struct type *read_type(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    struct type *type = pointer_map_get(&store->by_origin, die_key(die));
    if (!type) {
        type = depth < MOST_NESTING ? read_new_type(store, die, depth) : &store->void_type;
        pointer_map_set(&store->by_origin, die_key(die), type);
    }
    return type;
}

struct type *type_from_die(struct type_store *store, Dwarf_Die *die)
{
    return read_type(store, die, 0);
}

struct type *type_of(struct type_store *store, Dwarf_Die *die)
{
    return type_definition(referenced_type(store, die, DW_AT_type, 0));
}
