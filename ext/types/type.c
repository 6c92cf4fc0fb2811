#include "types/type.h"

void type_store_free(struct type_store *store)
{
    catalog_free(&store->catalog);
    arena_free(&store->arena);
    pool_free(&store->pool);
    map_free(&store->by_die);
    map_free(&store->scopes);
}

static struct type *read_type(struct type_store *store, Dwarf_Die *die, unsigned depth);

static struct type *referenced_type(struct type_store *store, Dwarf_Die *die, unsigned attribute, unsigned depth)
{
    Dwarf_Die target;
    return die_reference(die, attribute, &target) ? read_type(store, &target, depth + 1) : &store->void_type;
}

static int64_t bounded(uint64_t number)
{
    return number < LARGEST_OBJECT ? (int64_t)number : 0;
}

static struct type *new_type(struct type_store *store, Dwarf_Die *die, enum type_kind kind, uint64_t size)
{
    struct type *type = arena_new(&store->arena, struct type);
    if (!type)
        return &store->void_type;
    *type = (struct type){
        .kind = kind, .size = bounded(size), .die = *die, .named_die = *die, .bare_name = dwarf_diename(die)};
    return type;
}

static struct type *definition_of(struct type_store *store, struct type *type)
{
    if (!type->is_declaration || type->has_sought_definition)
        return type->definition ? type->definition : type;
    type->has_sought_definition = true;
    // C cannot access what it only declares, so its units define all they need unless they were told not to.
    bool is_opaque = die_is_in_c(&type->die) && !strstr(die_producer(&type->die), "-femit-struct-debug");
    const struct index *index = is_opaque ? NULL : catalog_index(&store->catalog, NULL, false);
    // The keyword is left out of the comparison, since a class may be declared as a struct.
    const char *name = strchr(type_name(store, type), ' ');
    for (struct named_die *entry = index_find(index, NAMES_OF_STRUCTS, type->bare_name); entry;
         entry = index_earlier(index, entry)) {
        struct type *found = type_from_die(store, &entry->die);
        if (!same_text(name, strchr(type_name(store, found), ' ')))
            continue;
        if (type->definition && type->definition->size != found->size) {
            type->definition = NULL;
            break;
        }
        type->definition = found;
    }
    type->has_sought_definition = task_ok(store->catalog.task);
    return type->definition ? type->definition : type;
}

static struct type *read_array(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    int64_t counts[MOST_NESTING / 4];
    unsigned dimensions = 0;
    die_each_child (child, die)
        if (dwarf_tag(&child) == DW_TAG_subrange_type && dimensions < LENGTH(counts))
            counts[dimensions++] =
                bounded(die_number(&child, DW_AT_count, die_number(&child, DW_AT_upper_bound, UINT64_MAX) + 1));
    struct type *type = definition_of(store, referenced_type(store, die, DW_AT_type, depth));
    while (dimensions--) {
        uint64_t size;
        bool overflows = __builtin_mul_overflow(counts[dimensions], type->size, &size);
        struct type *array = new_type(store, die, TYPE_ARRAY, overflows ? 0 : size);
        if (array->kind != TYPE_ARRAY)
            return array;
        array->element = type;
        array->count = array->size ? counts[dimensions] : 0;
        array->dimension = dimensions;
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
        type->die = target->die;
    return type;
}

static struct type *read_new_type(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    uint64_t size = die_number(die, DW_AT_byte_size, 0), encoding;
    int tag = dwarf_tag(die);
    struct type *type;
    if (dwarf_hasattr(die, DW_AT_signature))
        return referenced_type(store, die, DW_AT_signature, depth);
    switch (tag) {
    case DW_TAG_typedef: return read_typedef(store, die, depth);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
    case DW_TAG_immutable_type: return referenced_type(store, die, DW_AT_type, depth);
    case DW_TAG_array_type: return read_array(store, die, depth);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return new_type(store, die, TYPE_POINTER, size ? size : store->catalog.binary->image->address_size);
    case DW_TAG_ptr_to_member_type:
        size = store->catalog.binary->image->address_size;
        type = referenced_type(store, die, DW_AT_type, depth);
        return new_type(store, die, TYPE_INTEGER, type->kind == TYPE_FUNCTION ? 2 * size : size);
    case DW_TAG_enumeration_type: return new_type(store, die, TYPE_INTEGER, size);
    case DW_TAG_base_type:
        encoding = die_number(die, DW_AT_encoding, 0);
        return new_type(store, die,
                        encoding == DW_ATE_float || encoding == DW_ATE_complex_float ? TYPE_FLOAT : TYPE_INTEGER, size);
    case DW_TAG_subprogram:
    case DW_TAG_subroutine_type: return new_type(store, die, TYPE_FUNCTION, 0);
    default:
        if (!is_aggregate_tag(tag))
            return &store->void_type;
        type = new_type(store, die, tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT, size);
        type->is_declaration = is_aggregate(type) && dwarf_hasattr(die, DW_AT_declaration);
        return type;
    }
}

static struct type *read_type(struct type_store *store, Dwarf_Die *die, unsigned depth)
{
    struct type *type = pointer_map_get(&store->by_die, die_key(die));
    if (!type) {
        type = depth < MOST_NESTING ? read_new_type(store, die, depth) : &store->void_type;
        pointer_map_set(&store->by_die, die_key(die), type);
    }
    return type;
}

struct type *type_from_die(struct type_store *store, Dwarf_Die *die)
{
    return read_type(store, die, 0);
}

struct type *type_of(struct type_store *store, Dwarf_Die *die)
{
    return definition_of(store, referenced_type(store, die, DW_AT_type, 0));
}

struct type *type_target(struct type_store *store, struct type *pointer)
{
    if (pointer->kind != TYPE_POINTER)
        return &store->void_type;
    if (!pointer->element)
        pointer->element = type_of(store, &pointer->die);
    return pointer->element;
}

// False for a virtual base, whose place is only known at run time.
static bool read_member_offset(Dwarf_Die *die, int64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    uint64_t number = 0;
    if (dwarf_attr(die, DW_AT_data_member_location, &location) && dwarf_formudata(&location, &number)) {
        if (dwarf_getlocation(&location, &operations, &count) || count != 1 || operations->atom != DW_OP_plus_uconst)
            return false;
        number = operations->number;
    }
    *offset = bounded(number);
    return true;
}

static void place_bit_field(struct type_store *store, struct member *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Sword from_top;
    int64_t unit = member->type->size ? member->type->size : 1;
    if (dwarf_formsdata(dwarf_attr(&member->die, DW_AT_bit_offset, &attribute), &from_top)) {
        member->first_bit = bounded(die_number(&member->die, DW_AT_data_bit_offset, member->first_bit));
    } else {
        // Before DWARF 5, counted from the most significant bit of the storage unit.
        uint64_t storage_bits = die_number(&member->die, DW_AT_byte_size, unit) * 8;
        uint64_t within =
            store->catalog.binary->big_endian ? (uint64_t)from_top : storage_bits - from_top - member->bit_size;
        member->first_bit = bounded(member->first_bit + within);
    }
    member->offset = member->first_bit / 8 / unit * unit;
}

typedef VECTOR(struct member) member_list;

static void add_member(struct type_store *store, const struct type *parent, Dwarf_Die *die, member_list *members)
{
    struct member member = {.die = *die, .is_base = dwarf_tag(die) == DW_TAG_inheritance};
    if (dwarf_tag(die) == DW_TAG_variant_part) { // the variants of a Rust enum overlap, as in a union
        member.type = new_type(store, die, TYPE_UNION, parent->size);
        (void)vector_push(members, member);
        return;
    }
    if ((dwarf_tag(die) != DW_TAG_member && !member.is_base) || dwarf_hasattr(die, DW_AT_declaration) ||
        !read_member_offset(die, &member.offset))
        return;
    member.name = pool_printable(&store->pool, dwarf_diename(die));
    member.type = type_of(store, die);
    member.first_bit = member.offset * 8;
    member.bit_size = bounded(die_number(die, DW_AT_bit_size, 0));
    if (!member.name && dwarf_hasattr(die, DW_AT_artificial))
        member.name = "<tag>";
    if (member.bit_size)
        place_bit_field(store, &member);
    if (member.name || is_aggregate(member.type))
        (void)vector_push(members, member);
}

static int compare_members(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = COMPARE(first->first_bit, second->first_bit);
    return order ? order : COMPARE(die_key(&first->die), die_key(&second->die));
}

void type_read_members(struct type_store *store, struct type *type)
{
    if (type->has_read_members || !is_aggregate(type))
        return;
    member_list members AUTO_FREE = {0};
    die_each_child (child, &type->die) {
        add_member(store, type, &child, &members);
        if (dwarf_tag(&child) == DW_TAG_variant)
            die_each_child (variant, &child)
                add_member(store, type, &variant, &members);
    }
    if (type->kind == TYPE_STRUCT) // Rust and C++ list members in another order than they lie in
        vector_sort(&members, compare_members);
    type->members = arena_copy(&store->arena, members.items, members.count * sizeof *members.items);
    type->member_count = type->members ? members.count : 0;
    type->has_read_members = true;
}

static int64_t id_within(struct type_store *store, struct type *type, unsigned depth)
{
    if (type->id || depth > MOST_NESTING)
        return type->id;
    type->id = 1; // what a type that contains itself finds
    uint64_t hash = hash_text(type_name(store, type), type->size);
    type_read_members(store, type);
    for (struct member *member = type->members; member && member < type->members + type->member_count; member++) {
        struct type *element = innermost_element(member->type);
        hash = hash_mix(hash_mix(hash_text(member->name, hash), member->first_bit), member_end_bit(member));
        if (is_aggregate(element))
            hash = hash_mix(hash, id_within(store, element, depth + 1));
    }
    type->id = hash_to_id(hash);
    return type->id;
}

int64_t type_id(struct type_store *store, struct type *type)
{
    return id_within(store, type, 0);
}

bool type_equals(struct type_store *store, struct type *a, struct type *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || a->size != b->size || a->kind == TYPE_FUNCTION)
        return false;
    if (a->bare_name && b->bare_name && strcmp(a->bare_name, b->bare_name) != 0)
        return false;
    return type_id(store, a) == type_id(store, b);
}

static int64_t stated_alignment(Dwarf_Die *die)
{
    uint64_t alignment = die->addr ? die_number(die, DW_AT_alignment, 0) : 0;
    return alignment & (alignment - 1) ? 0 : bounded(alignment);
}

// The largest power of two, up to `alignment`, that divides `number`.
static int64_t alignment_dividing(int64_t alignment, int64_t number)
{
    return number && (number & -number) < alignment ? number & -number : alignment;
}

static int64_t alignment_within(struct type_store *store, struct type *type, unsigned depth);

// DWARF does not say that a struct is packed, so an alignment that the layout breaks is lowered until it holds.
static int64_t member_alignment_within(struct type_store *store, struct type *parent, struct member *member,
                                       unsigned depth)
{
    int64_t alignment = stated_alignment(&member->die);
    Dwarf_Die die = member->die;
    for (unsigned i = 0; !alignment && i < MOST_NESTING && die_reference(&die, DW_AT_type, &die); i++) {
        alignment = stated_alignment(&die);
        if (dwarf_tag(&die) != DW_TAG_typedef)
            break;
    }
    if (!alignment)
        alignment = alignment_within(store, member->type, depth + 1);
    return alignment_dividing(alignment_dividing(alignment, member->offset), parent->size);
}

static int64_t alignment_within(struct type_store *store, struct type *type, unsigned depth)
{
    if (type->alignment || depth > MOST_NESTING)
        return type->alignment ? type->alignment : 1;
    type->alignment = 1;
    int64_t alignment = stated_alignment(&type->die);
    if (alignment) {
        type->alignment = alignment;
    } else if (type->kind == TYPE_ARRAY && !dwarf_hasattr(&type->die, DW_AT_GNU_vector)) {
        type->alignment = alignment_within(store, type->element, depth + 1);
    } else if (is_aggregate(type)) {
        type_read_members(store, type);
        for (size_t i = 0; i < type->member_count; i++) {
            alignment = member_alignment_within(store, type, &type->members[i], depth);
            type->alignment = alignment > type->alignment ? alignment : type->alignment;
        }
    } else if (type->size) {
        bool is_complex = die_number(&type->die, DW_AT_encoding, 0) == DW_ATE_complex_float;
        type->alignment = alignment_dividing(16, is_complex ? type->size / 2 : type->size);
    }
    return type->alignment;
}

int64_t type_alignment(struct type_store *store, struct type *type)
{
    return alignment_within(store, type, 0);
}

int64_t member_alignment(struct type_store *store, struct type *parent, struct member *member)
{
    return member_alignment_within(store, parent, member, 0);
}
