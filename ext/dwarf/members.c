// Reads the members of structs, unions and classes.
#include "dwarf/reader.h"

// A virtual base's location reads its distance from a slot before the start of the vtable.
static bool read_vtable_slot(const Dwarf_Op *operations, size_t count, int64_t *slot)
{
    enum { DUPLICATE, READ_POINTER, DISTANCE, SUBTRACT, READ_SLOT, ADD, COUNT };
    if (count != COUNT || operations[SUBTRACT].atom != DW_OP_minus || operations[ADD].atom != DW_OP_plus)
        return false;
    unsigned atom = operations[DISTANCE].atom;
    bool is_literal = atom >= DW_OP_lit0 && atom <= DW_OP_lit31;
    *slot = -bounded(is_literal ? atom - DW_OP_lit0 : operations[DISTANCE].number);
    return *slot;
}

static bool read_member_place(Dwarf_Die *die, struct member *member)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    uint64_t number = 0;
    if (dwarf_attr(die, DW_AT_data_member_location, &location) && dwarf_formudata(&location, &number)) {
        if (dwarf_getlocation(&location, &operations, &count))
            return false;
        if (count != 1 || operations->atom != DW_OP_plus_uconst)
            return member->is_base && read_vtable_slot(operations, count, &member->vtable_slot);
        number = operations->number;
    }
    member->offset = bounded(number);
    return true;
}

static void place_bit_field(struct type_store *store, struct member *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Sword from_top;
    int64_t unit = member->type->size ? member->type->size : 1;
    if (dwarf_formsdata(dwarf_attr(member->origin, DW_AT_bit_offset, &attribute), &from_top)) {
        member->first_bit = bounded(die_number(member->origin, DW_AT_data_bit_offset, member->first_bit));
    } else {
        // Before DWARF 5, counted from the most significant bit of the storage unit.
        uint64_t storage_bits = die_number(member->origin, DW_AT_byte_size, unit) * 8;
        uint64_t within = store->big_endian ? (uint64_t)from_top : storage_bits - from_top - member->bit_size;
        member->first_bit = bounded(member->first_bit + within);
    }
    member->offset = member->first_bit / 8 / unit * unit;
}

static void add_member(const struct type *parent, Dwarf_Die *die, member_list *members)
{
    struct type_store *store = parent->store;
    int tag = dwarf_tag(die);
    struct member member = {.is_base = tag == DW_TAG_inheritance && parent->kind == TYPE_STRUCT};
    bool is_data = (tag == DW_TAG_member || member.is_base) && !dwarf_hasattr(die, DW_AT_declaration);
    if (tag != DW_TAG_variant_part && !(is_data && read_member_place(die, &member)))
        return;
    member.origin = arena_copy(&store->arena, die, sizeof *die);
    if (!member.origin)
        return;
    if (tag == DW_TAG_variant_part) { // the variants of a Rust enum overlap, as in a union
        member.type = new_type(store, die, TYPE_UNION, parent->size);
        (void)vector_push(members, member);
        return;
    }
    member.name = pool_printable(&store->pool, dwarf_diename(die));
    member.type = type_of(store, die);
    member.first_bit = member.offset * 8;
    member.bit_size = bounded(die_rare_number(die, DW_AT_bit_size, 0));
    if (!member.name && dwarf_hasattr(die, DW_AT_artificial))
        member.name = "<tag>";
    member.is_aligned = has_parts(member.type) && die_rare_number(die, DW_AT_alignment, 1) > 1;
    member.is_vtable_pointer = member.name && starts_with(member.name, "_vptr");
    if (member.bit_size)
        place_bit_field(store, &member);
    if (member.name || is_aggregate(member.type))
        (void)vector_push(members, member);
}

static int compare_members(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = COMPARE(first->vtable_slot != 0, second->vtable_slot != 0);
    if (!order)
        order = COMPARE(first->first_bit, second->first_bit);
    return order ? order : COMPARE(die_key(first->origin), die_key(second->origin));
}

void read_members(struct type *type, member_list *members)
{
    die_each_child (child, &origin_of(type)->die) {
        add_member(type, &child, members);
        if (dwarf_tag(&child) == DW_TAG_variant)
            die_each_child (variant, &child)
                add_member(type, &variant, members);
    }
    if (type->kind == TYPE_STRUCT) // Rust and C++ list members in another order than they lie in
        vector_sort(members, compare_members);
}

static int64_t alignment_attribute(Dwarf_Die *die)
{
    uint64_t alignment = die_number(die, DW_AT_alignment, 0);
    return alignment & (alignment - 1) ? 0 : bounded(alignment);
}

// From the member, or from a typedef on the way to its type.
static int64_t stated_member_alignment(Dwarf_Die die)
{
    int64_t alignment = alignment_attribute(&die);
    for (unsigned i = 0; !alignment && i < MOST_NESTING && die_reference(&die, DW_AT_type, &die); i++) {
        alignment = alignment_attribute(&die);
        if (dwarf_tag(&die) != DW_TAG_typedef)
            break;
    }
    return alignment;
}

int64_t read_stated_alignment(struct type *type, const struct member *member)
{
    if (member)
        return stated_member_alignment(*(Dwarf_Die *)member->origin);
    Dwarf_Die *die = &origin_of(type)->die;
    int64_t alignment = alignment_attribute(die);
    if (alignment)
        return alignment;
    if (dwarf_hasattr(die, DW_AT_GNU_vector))
        return scalar_alignment(type->size);
    bool is_complex = die_number(die, DW_AT_encoding, 0) == DW_ATE_complex_float;
    return is_complex ? scalar_alignment(type->size / 2) : 0;
}
