#include "types/classes.h"

#include "base/cursor.h"
#include "types/source.h"

// Bounds a walk through base classes, which a damaged file can make circular.
enum { MOST_BASES = 256 };

static void list_template_arguments(struct type *type, type_list *arguments)
{
    type->store->source->read_template_arguments(type, arguments);
}

// An array of bytes, alone or in a union with structs that only align it.
static bool is_raw_storage(struct type *type)
{
    if (type->kind != TYPE_UNION)
        return is_byte_array(type);
    bool has_bytes = false;
    type_read_members(type);
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type *part = type->members[i].type;
        if (is_byte_array(part) && part->size == type->size)
            has_bytes = true;
        else if (!is_aggregate(part))
            return false;
    }
    return has_bytes;
}

// NULL unless just one of them has the size.
static struct type *argument_of_size(struct type *type, int64_t size)
{
    type_list arguments AUTO_FREE = {0};
    struct type *found = NULL;
    list_template_arguments(type, &arguments);
    vector_each (argument, &arguments) {
        if ((*argument)->size != size || *argument == found)
            continue;
        if (found)
            return NULL;
        found = *argument;
    }
    return found;
}

void type_find_held_values(struct type *type)
{
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->member_count; i++) {
        struct member *member = &type->members[i];
        // Text that happens to have an argument's size is neither aligned nor all that its struct has.
        bool is_set_aside = member->is_aligned || type->member_count == 1;
        if (!is_set_aside || member->type->size < 2 || !is_raw_storage(member->type))
            continue;
        struct member held = {.type = argument_of_size(type, member->type->size), .number = HELD_VALUE_NUMBER};
        if (held.type)
            member->held = arena_copy(&type->store->arena, &held, sizeof held);
    }
}

int64_t type_data_size(struct type *type)
{
    int64_t start = 0;
    for (unsigned depth = 0; depth < MOST_NESTING; depth++) {
        type_read_members(type);
        if (!type->member_count)
            return start;
        const struct member *last = &type->members[type->member_count - 1];
        if (!last->is_base)
            return start + (member_end_bit(last) + 7) / 8;
        start += last->offset;
        type = last->type;
    }
    return start + type->size;
}

// False if there are several, or if a base is not defined.
static bool find_only_virtual_base(struct type *type, const struct member **found, unsigned *visits)
{
    type_read_members(type);
    for (size_t i = 0; i < type->member_count + type->virtual_base_count; i++) {
        const struct member *member = &type->members[i];
        if (!member->is_base)
            continue;
        if (member->vtable_slot && *found && !type_equals((*found)->type, member->type))
            return false;
        if (member->vtable_slot)
            *found = member;
        if (member->type->is_declaration || ++*visits > MOST_BASES ||
            !find_only_virtual_base(member->type, found, visits))
            return false;
    }
    return true;
}

struct member *type_virtual_base(struct type *type)
{
    if (type->has_sought_virtual_base)
        return type->virtual_base;
    type->has_sought_virtual_base = true;
    const struct member *found = NULL;
    unsigned visits = 0;
    if (!find_only_virtual_base(type, &found, &visits) || !found)
        return NULL;
    // It follows all else. One that has only a vtable pointer may share the class's own, and then the sizes disagree.
    struct member base = *found;
    int64_t base_alignment = type_alignment(base.type), own_alignment = type_alignment(type);
    base.number = VIRTUAL_BASE_NUMBER;
    base.offset = (int64_t)align_up(type_data_size(type), base_alignment);
    base.first_bit = base.offset * 8;
    int64_t size = (int64_t)align_up(base.offset + type_data_size(base.type),
                                     base_alignment > own_alignment ? base_alignment : own_alignment);
    if (size == type->size && base.offset < size)
        type->virtual_base = arena_copy(&type->store->arena, &base, sizeof base);
    return type->virtual_base;
}

// The struct, base or array element that has the offset, which is made relative to it; else NULL.
static struct type *part_at(struct type *type, int64_t *offset)
{
    if (type->kind == TYPE_ARRAY && type->element->size) {
        *offset %= type->element->size;
        return type->element;
    }
    for (size_t i = type->member_count; i--;) {
        const struct member *member = &type->members[i];
        if (member->offset <= *offset && has_parts(member->type) && *offset < member->offset + member->type->size) {
            *offset -= member->offset;
            return member->held ? member->held->type : member->type;
        }
    }
    return NULL;
}

struct type *type_virtual_base_in_slot(struct type *type, int64_t offset, int64_t slot)
{
    for (unsigned depth = 0; type && offset >= 0 && depth < MOST_NESTING; depth++) {
        type_read_members(type);
        for (size_t i = 0; !offset && i < type->virtual_base_count; i++)
            if (type->members[type->member_count + i].vtable_slot == slot)
                return type->members[type->member_count + i].type;
        type = part_at(type, &offset);
    }
    return NULL;
}

static struct type *find_marked_element(struct type *type)
{
    for (size_t i = 0; i < type->member_count; i++) {
        struct type *marker = type->members[i].type;
        if (marker->kind != TYPE_STRUCT || marker->size || marker->is_declaration)
            continue;
        type_list arguments AUTO_FREE = {0};
        list_template_arguments(marker, &arguments);
        if (arguments.count == 1 && arguments.items[0]->size > 1)
            return arguments.items[0];
    }
    return NULL;
}

struct type *type_marked_element(struct type *type)
{
    if (!type->has_sought_marked_element && type->kind == TYPE_STRUCT) {
        type_read_members(type);
        type->marked_element = find_marked_element(type);
        type->has_sought_marked_element = true;
    }
    return type->marked_element;
}

static bool lacks_definition_within(struct type *type, unsigned depth)
{
    type = innermost_element(type);
    if (type->has_checked_definitions || !is_aggregate(type) || depth > MOST_NESTING)
        return type->lacks_definition;
    type->has_checked_definitions = true;
    type->lacks_definition = type->is_declaration && !type->is_opaque;
    type_read_members(type);
    for (size_t i = 0; i < type->member_count + type->virtual_base_count; i++)
        type->lacks_definition |= lacks_definition_within(type->members[i].type, depth + 1);
    return type->lacks_definition;
}

bool type_lacks_definition(struct type *type)
{
    return lacks_definition_within(type, 0);
}
