// Reads records into the model. A type must come out as it does from DWARF, or it would have another id.
#include "btf/reader.h"

static struct type *read_type(struct type_store *store, uint32_t id, unsigned depth);

struct type *btf_new_type(struct type_store *store, uint32_t id, enum type_kind kind, uint64_t size)
{
    const struct records *records = btf_records(store);
    struct btf_origin origin = {id, id};
    struct type *type = type_new(store, kind, size, arena_copy(&store->arena, &origin, sizeof origin));
    if (type->origin && id && kind != TYPE_POINTER && kind != TYPE_ARRAY)
        type->bare_name = name_at(records, record_at(records, id)->name_off);
    return type;
}

static struct type *read_array(struct type_store *store, uint32_t id, unsigned depth)
{
    const struct btf_array *record = btf_array(record_at(btf_records(store), id));
    struct type *element = read_type(store, record->type, depth + 1);
    uint64_t size;
    bool overflows = __builtin_mul_overflow(record->nelems, element->size, &size);
    struct type *array = btf_new_type(store, id, TYPE_ARRAY, overflows ? 0 : size);
    if (array->kind == TYPE_ARRAY) {
        array->element = element;
        array->count = array->size ? record->nelems : 0;
    }
    return array;
}

static struct type *read_typedef(struct type_store *store, uint32_t id, unsigned depth)
{
    struct type *target = read_type(store, record_at(btf_records(store), id)->type, depth + 1);
    if (!is_aggregate(target) || target->bare_name)
        return target;
    struct type *type = btf_new_type(store, id, target->kind, target->size);
    if (type->kind == target->kind)
        record_origin_of(type)->id = record_origin_of(target)->id;
    return type;
}

// What is left as a declaration after deduplication has no definition, or several.
static struct type *read_declaration(struct type_store *store, uint32_t id, bool is_union)
{
    struct type *type = btf_new_type(store, id, is_union ? TYPE_UNION : TYPE_STRUCT, 0);
    if (type->origin) {
        type->is_declaration = true;
        type->is_opaque = !type->bare_name;
    }
    return type;
}

static struct type *read_new_type(struct type_store *store, uint32_t id, unsigned depth)
{
    const struct btf_type *record = record_at(btf_records(store), id);
    switch (btf_kind(record)) {
    case BTF_KIND_INT:
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64: return btf_new_type(store, id, TYPE_INTEGER, record->size);
    case BTF_KIND_FLOAT: return btf_new_type(store, id, TYPE_FLOAT, record->size);
    case BTF_KIND_PTR: return btf_new_type(store, id, TYPE_POINTER, btf_source_of(store)->binary->image->address_size);
    case BTF_KIND_ARRAY: return read_array(store, id, depth);
    case BTF_KIND_STRUCT: return btf_new_type(store, id, TYPE_STRUCT, record->size);
    case BTF_KIND_UNION: return btf_new_type(store, id, TYPE_UNION, record->size);
    case BTF_KIND_FWD: return read_declaration(store, id, btf_kflag(record));
    case BTF_KIND_TYPEDEF: return read_typedef(store, id, depth);
    case BTF_KIND_FUNC_PROTO: return btf_new_type(store, id, TYPE_FUNCTION, 0);
    default: return btf_is_mod(record) ? read_type(store, record->type, depth + 1) : &store->void_type;
    }
}

static struct type *read_type(struct type_store *store, uint32_t id, unsigned depth)
{
    struct type *type = pointer_map_get(&store->by_origin, record_key(id));
    if (!type) {
        type = depth < MOST_NESTING ? read_new_type(store, id, depth) : &store->void_type;
        pointer_map_set(&store->by_origin, record_key(id), type);
    }
    return type;
}

struct type *btf_type_of(struct type_store *store, uint32_t id)
{
    return read_type(store, id, 0);
}

static const struct btf_type *record_of(const struct type *type)
{
    return record_at(btf_records(type->store), record_origin_of(type)->id);
}

struct type *btf_read_target(struct type *pointer)
{
    return type_definition(btf_type_of(pointer->store, record_of(pointer)->type));
}

// In the first form of BTF, which some writers still use, a bit-field has an integer type of its own width.
static void place_by_integer(struct member *member)
{
    const struct btf_type *integer = member->type->kind == TYPE_INTEGER ? record_of(member->type) : NULL;
    if (integer && btf_is_int(integer) && btf_int_bits(integer) < member->type->size * 8) {
        member->first_bit += btf_int_offset(integer);
        member->bit_size = btf_int_bits(integer);
    }
}

static int compare_members(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = COMPARE(first->first_bit, second->first_bit);
    return order ? order : COMPARE((uintptr_t)first->origin, (uintptr_t)second->origin);
}

void btf_read_members(struct type *type, member_list *members)
{
    struct type_store *store = type->store;
    const struct btf_type *record = record_of(type);
    for (unsigned i = 0; btf_is_composite(record) && i < btf_vlen(record); i++) {
        struct btf_member *entry = btf_members(record) + i;
        struct member member = {.name = pool_printable(&store->pool, name_at(btf_records(store), entry->name_off)),
                                .type = btf_type_of(store, entry->type),
                                .origin = entry,
                                .first_bit = btf_member_bit_offset(record, i),
                                .bit_size = btf_member_bitfield_size(record, i)};
        if (!btf_kflag(record))
            place_by_integer(&member);
        int64_t unit = member.bit_size && member.type->size ? member.type->size : 1;
        member.offset = member.first_bit / 8 / unit * unit;
        if (member.name || is_aggregate(member.type))
            (void)vector_push(members, member);
    }
    if (type->kind == TYPE_STRUCT)
        vector_sort(members, compare_members);
}

struct type *btf_read_prototype(struct type *function, type_list *parameters)
{
    const struct btf_type *record = record_of(function);
    if (!btf_is_func_proto(record))
        return &function->store->void_type;
    for (unsigned i = 0; i < btf_vlen(record); i++)
        if (btf_params(record)[i].type) // else it stands for `...`
            (void)vector_push(parameters, btf_type_of(function->store, btf_params(record)[i].type));
    return btf_type_of(function->store, record->type);
}

struct type *btf_common_struct(struct type_store *store, struct source_unit *unit, const char *bare_name)
{
    (void)unit;
    type_list types AUTO_FREE = {0};
    store->source->structs_with_bare_name(store, bare_name, &types);
    // Deduplication leaves copies of a struct whose pointers lead to different definitions.
    vector_each (type, &types)
        if (!type_equals(*type, types.items[0]))
            return NULL;
    return types.count ? *vector_last(&types) : NULL;
}
