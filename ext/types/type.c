#include "types/classes.h"
#include "types/source.h"

void type_store_init(struct type_store *store, struct type_source *source, bool big_endian)
{
    *store = (struct type_store){.source = source, .big_endian = big_endian};
    store->void_type = (struct type){.kind = TYPE_VOID, .store = store, .name = "void"};
}

void type_store_free(struct type_store *store)
{
    arena_free(&store->arena);
    pool_free(&store->pool);
    map_free(&store->by_origin);
    vector_free(&store->lenders);
}

void type_store_set_task(struct type_store *store, struct task *task)
{
    store->task = task;
    vector_each (lender, &store->lenders)
        (*lender)->task = task;
}

struct type *type_new(struct type_store *store, enum type_kind kind, uint64_t size, void *origin)
{
    struct type *type = origin ? arena_new(&store->arena, struct type) : NULL;
    if (!type)
        return &store->void_type;
    *type = (struct type){.kind = kind, .size = bounded(size), .store = store, .origin = origin};
    return type;
}

struct type *type_target(struct type *pointer)
{
    if (pointer->kind != TYPE_POINTER)
        return &pointer->store->void_type;
    if (!pointer->element)
        pointer->element = pointer->store->source->read_target(pointer);
    return pointer->element;
}

// A class may be declared as a struct.
static const char *name_without_keyword(struct type *type)
{
    return strchr(type_name(type), ' ');
}

static void add_definitions(struct type_store *store, struct type *declaration, type_list *definitions)
{
    type_list candidates AUTO_FREE = {0};
    store->source->structs_with_bare_name(store, declaration->bare_name, &candidates);
    vector_each (candidate, &candidates)
        if (same_text(name_without_keyword(declaration), name_without_keyword(*candidate)))
            (void)vector_push(definitions, *candidate);
}

// NULL if there is none, or if several disagree on its size.
static struct type *find_definition(struct type *declaration)
{
    type_list definitions AUTO_FREE = {0};
    add_definitions(declaration->store, declaration, &definitions);
    if (!definitions.count)
        vector_each (lender, &declaration->store->lenders)
            add_definitions(*lender, declaration, &definitions);
    vector_each (definition, &definitions)
        if ((*definition)->size != definitions.items[0]->size)
            return NULL;
    return definitions.count ? *vector_last(&definitions) : NULL;
}

struct type *type_definition(struct type *type)
{
    if (type->is_declaration && !type->is_opaque && !type->has_sought_definition) {
        type->has_sought_definition = true; // a damaged type may lead back here
        type->definition = find_definition(type);
        type->has_sought_definition = task_ok(type->store->task);
    }
    return type->definition ? type->definition : type;
}

const struct prototype *type_prototype(struct type *function)
{
    if (function->prototype || function->kind != TYPE_FUNCTION)
        return function->prototype;
    type_list parameters AUTO_FREE = {0};
    struct type *result = function->store->source->read_prototype(function, &parameters);
    struct prototype *prototype =
        arena_allocate(&function->store->arena, sizeof *prototype + parameters.count * vector_item_size(&parameters));
    if (!prototype)
        return NULL;
    prototype->result = result;
    vector_each (parameter, &parameters)
        prototype->parameters[prototype->parameter_count++] = *parameter;
    function->prototype = prototype;
    return prototype;
}

void type_read_members(struct type *type)
{
    if (type->has_read_members || !is_aggregate(type))
        return;
    member_list members AUTO_FREE = {0};
    type->store->source->read_members(type, &members);
    type->members = arena_copy(&type->store->arena, members.items, members.count * sizeof *members.items);
    for (size_t i = 0; type->members && i < members.count; i++) {
        type->members[i].number = i;
        if (type->members[i].vtable_slot)
            type->virtual_base_count++;
        else
            type->member_count++;
    }
    type->has_read_members = true;
    type_find_held_values(type);
}

static const char *keep_name(struct type_store *store, const struct text *name)
{
    const char *kept = pool_printable(&store->pool, text_string(name));
    return kept ? kept : "";
}

const char *type_name(struct type *type)
{
    if (!type->name) {
        LOCAL_TEXT(name);
        type->store->source->spell(type, &name);
        type->name = keep_name(type->store, &name);
    }
    return type->name;
}

const char *member_type_name(struct type *parent, const struct member *member, unsigned indexes)
{
    if (!member->origin || member->vtable_slot) {
        struct type *type = member->type;
        while (indexes-- && type->kind == TYPE_ARRAY)
            type = type->element;
        return type_name(type);
    }
    LOCAL_TEXT(name);
    parent->store->source->spell_member(parent, member, indexes, &name);
    return keep_name(parent->store, &name);
}

static int64_t id_within(struct type *type, unsigned depth)
{
    if (type->id || depth > MOST_NESTING)
        return type->id;
    type->id = 1; // what a type that contains itself finds
    uint64_t hash = hash_text(type_name(type), type->size);
    type_read_members(type);
    for (struct member *member = type->members; member && member < type->members + type->member_count; member++) {
        struct type *element = innermost_element(member->type);
        hash = hash_mix(hash_text(member->name, hash), member->first_bit);
        // What a lender defines counts as only declared, so that the id is the same with the lender and without.
        if (element->store != type->store) {
            hash = hash_mix(hash_mix(hash, member->first_bit), hash_to_id(hash_text(type_name(element), 0)));
            continue;
        }
        hash = hash_mix(hash, member_end_bit(member));
        if (is_aggregate(element))
            hash = hash_mix(hash, id_within(element, depth + 1));
    }
    type->id = hash_to_id(hash);
    return type->id;
}

int64_t type_id(struct type *type)
{
    return id_within(type, 0);
}

bool type_equals(struct type *a, struct type *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || a->size != b->size || a->kind == TYPE_FUNCTION)
        return false;
    if (a->bare_name && b->bare_name && strcmp(a->bare_name, b->bare_name) != 0)
        return false;
    return type_id(a) == type_id(b);
}

// The largest power of two, up to `alignment`, that divides `number`.
static int64_t alignment_dividing(int64_t alignment, int64_t number)
{
    return number && (number & -number) < alignment ? number & -number : alignment;
}

int64_t scalar_alignment(int64_t size)
{
    enum { LARGEST = 16 };
    return size ? alignment_dividing(LARGEST, size) : 1;
}

static int64_t alignment_within(struct type *type, unsigned depth);

// No source says that a struct is packed, so an alignment that the layout breaks is lowered until it holds.
static int64_t member_alignment_within(struct type *parent, struct member *member, unsigned depth)
{
    int64_t alignment = member->origin ? parent->store->source->stated_alignment(parent, member) : 0;
    if (!alignment)
        alignment = alignment_within(member->type, depth + 1);
    return alignment_dividing(alignment_dividing(alignment, member->offset), parent->size);
}

static int64_t alignment_within(struct type *type, unsigned depth)
{
    if (type->alignment || depth > MOST_NESTING)
        return type->alignment ? type->alignment : 1;
    type->alignment = 1;
    int64_t alignment = type->origin ? type->store->source->stated_alignment(type, NULL) : 0;
    if (alignment) {
        type->alignment = alignment;
    } else if (type->kind == TYPE_ARRAY) {
        type->alignment = alignment_within(type->element, depth + 1);
    } else if (is_aggregate(type)) {
        type_read_members(type);
        for (size_t i = 0; i < type->member_count; i++) {
            alignment = member_alignment_within(type, &type->members[i], depth);
            type->alignment = alignment > type->alignment ? alignment : type->alignment;
        }
    } else {
        type->alignment = scalar_alignment(type->size);
    }
    return type->alignment;
}

int64_t type_alignment(struct type *type)
{
    return alignment_within(type, 0);
}

int64_t member_alignment(struct type *parent, struct member *member)
{
    return member_alignment_within(parent, member, 0);
}
