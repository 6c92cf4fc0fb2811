#include "types/ownership.h"

// The member or element that an offset lies in. The largest wins over empty ones that share its place.
static struct path_step part_at(struct type *type, int64_t offset)
{
    struct path_step found = {0};
    if (type->kind == TYPE_ARRAY && type->element->size)
        return (struct path_step){NULL, type->element, UNKNOWN, offset % type->element->size};
    type_read_members(type);
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->member_count; i++) {
        struct member *member = &type->members[i];
        int64_t within = offset - member->offset;
        // A class that is only declared reaches up to the next member.
        bool is_open = member->type->is_declaration && (i + 1 == type->member_count || offset < member[1].offset);
        bool is_larger = within < member->type->size && (!found.type || member->type->size > found.type->size);
        if (within >= 0 && (is_open || is_larger))
            found = (struct path_step){member, member->type, 0, within};
    }
    return found;
}

// As paths_find, but an offset in padding or in an empty member still leads as far down as it can.
static bool find_paths(struct type *type, const struct probe *probe, struct paths *paths)
{
    if (paths_find(type, probe, paths)) {
        paths_shorten(type, probe, paths);
        return true;
    }
    if (probe->offset < 0 || probe->offset >= type->size)
        return false;
    struct path *path = paths->items;
    paths->count = 1;
    path->length = 0;
    struct path_step step = part_at(type, probe->offset);
    while (step.type && path->length < LONGEST_PATH) {
        path->steps[path->length++] = step;
        step = part_at(step.type, step.within);
    }
    return true;
}

bool type_has_at(struct type *type, const struct probe *probe, struct type *inner)
{
    struct paths paths;
    struct probe within = *probe;
    within.enclosed = inner;
    if (type_equals(type, inner))
        return !probe->offset;
    const struct path_step *step = find_paths(type, &within, &paths) ? path_step_into(paths.items, inner) : NULL;
    return step && !step->within;
}

static struct type *type_before(const struct path *path, unsigned step, struct type *root)
{
    return step ? path->steps[step - 1].type : root;
}

static bool is_named_member(const struct path_step *step)
{
    return step->member && step->member->name;
}

// Finds the last stretch of the path that lies in the program's own types, and cuts the path where that ends. Returns
// the step at which it starts, or -1. Arrays and unnamed structs are of the same kind as what has them.
static int cut_to_own_part(struct path *path, struct type *root, bool is_global, const struct ownership_rules *rules)
{
    int start = -1;
    unsigned end = 0;
    bool is_inside = false;
    for (unsigned i = 0; i <= path->length; i++) {
        struct type *type = type_before(path, i, root);
        if (!is_aggregate(type))
            continue;
        bool is_own = is_inside || (is_global && type == innermost_element(root));
        if (type->bare_name)
            is_own = !type_is_generic(type, rules);
        if (is_own && !is_inside)
            start = (int)i;
        if (is_own)
            end = i < path->length ? i + 1 : i;
        is_inside = is_own;
    }
    while (start >= 0 && end > (unsigned)start && !is_named_member(&path->steps[end - 1]))
        end--;
    path->length = end;
    return start;
}

// A pointer to a struct is also one to its first member. A buffer or a generic type there is what such pointers are
// usually passed for, but a number is not.
static void widen_to_use(struct path *path, unsigned start, uint64_t length)
{
    if (!length && path->length > start && has_parts(path->steps[path->length - 1].type))
        return;
    while (path->length > start) {
        const struct path_step *last = &path->steps[path->length - 1];
        bool is_enough = !last->member || last->member->offset;
        if (length)
            is_enough = path_step_holds(last, length) || last->type->is_declaration;
        if (is_enough && is_named_member(last))
            return;
        if (is_enough && !length && !last->member)
            length = 1; // the array that has this element
        path->length--;
    }
}

// The step at which the path enters the innermost struct that has a name.
static int nearest_struct(const struct path *path, struct type *root, int start)
{
    for (int i = (int)path->length - 1; i > start; i--)
        if (is_aggregate(type_before(path, i, root)) && type_before(path, i, root)->bare_name)
            return i;
    return start;
}

static bool ends_in_generic_type(const struct path *path)
{
    return path->length && is_aggregate(innermost_element(path->steps[path->length - 1].type));
}

static bool passes_array(const struct path *path, unsigned from)
{
    for (unsigned i = from; i < path->length; i++) {
        if (i && path->steps[i - 1].type->kind == TYPE_UNION) // its bytes only give it a size
            return false;
        if (!path->steps[i].member)
            return true;
    }
    return false;
}

// Where one path ends within another, only what they share is sure.
static void drop_alternatives_of_whole(struct paths *paths)
{
    unsigned shared = paths_shared_length(paths);
    for (unsigned i = 0; i < paths->count; i++)
        if (paths->items[i].length == shared) {
            paths->items[0].length = shared;
            paths->count = 1;
        }
}

static bool is_listed(const struct path *paths, unsigned count, const struct path *path)
{
    for (const struct path *other = paths; other < paths + count; other++) {
        bool is_same = other->length == path->length;
        for (unsigned i = 0; is_same && i < path->length; i++)
            is_same = other->steps[i].member == path->steps[i].member;
        if (is_same)
            return true;
    }
    return false;
}

static struct owner name_owner(struct type *type, const char *global, struct paths *paths, unsigned start)
{
    struct owner owner = {.member_id = UNKNOWN};
    const struct path *path = paths->items;
    unsigned shared = paths_shared_length(paths);
    int64_t id = type_id(type);
    for (unsigned i = start; i < shared; i++)
        if (path->steps[i].member) {
            id = member_id_within(id, path->steps[i].member);
            owner.member_id = id;
        }
    LOCAL_TEXT(field);
    path_spell(path, start, shared, &field);
    if (paths->count > 1)
        paths_spell_alternatives(paths, shared, &field);
    LOCAL_TEXT(name);
    text_add(&name, type->bare_name ? type_plain_name(type) : global);
    if (field.count)
        text_format(&name, ".%s", field.items);
    owner.name = pool_printable(&type->store->pool, text_string(&name));
    return owner;
}

bool owner_within(struct type *type, const char *global, const struct probe *probe, enum reach_of_use use,
                  const struct ownership_rules *rules, struct owner *owner)
{
    struct paths paths;
    if (!is_aggregate(innermost_element(type)) || !find_paths(type, probe, &paths))
        return false;
    int start = -1;
    unsigned count = 0;
    bool is_plain_field = use == USE_IS_ACCESS;
    for (unsigned i = 0; i < paths.count; i++) {
        struct path path = paths.items[i];
        int own_start = cut_to_own_part(&path, type, global, rules);
        if (own_start < 0)
            continue;
        bool is_generic_buffer = probe->length == ANY_LENGTH && passes_array(&paths.items[i], path.length);
        if ((probe->length || use == USE_IS_OPEN) && !is_generic_buffer)
            widen_to_use(&path, own_start, probe->length);
        for (unsigned j = 0; j < path.length; j++)
            path.steps[j].index = UNKNOWN;
        if (!is_listed(paths.items, count, &path))
            paths.items[count++] = path;
        if (start >= 0 && start != own_start)
            return false;
        start = own_start;
        is_plain_field &= !ends_in_generic_type(&path);
    }
    paths.count = count;
    paths.has_more &= count > 1;
    // The members of a generic union may be different types of the program.
    if (!count || paths_shared_length(&paths) < (unsigned)start)
        return false;
    drop_alternatives_of_whole(&paths);
    // A container has one name, whichever struct around its own the code happens to know.
    if (!is_plain_field) {
        struct path shared = paths.items[0];
        unsigned shared_length = paths_shared_length(&paths);
        shared.length = paths.count > 1 && shared_length < shared.length ? shared_length + 1 : shared_length;
        start = nearest_struct(&shared, type, start);
    }
    *owner = name_owner(type_before(paths.items, start, type), global, &paths, start);
    return owner->name;
}
