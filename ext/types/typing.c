#include "types/typing.h"

#include "types/path.h"

// The last member on a path, and how many array indexes follow it.
struct last_member {
    struct type *parent;
    struct member *member; // NULL if the path has none
    unsigned indexes;
};

// Sets the offset and id of the member that steps `from` up to `to` lead to.
static struct last_member follow_path(const struct path *path, unsigned from, unsigned to, struct typing *typing)
{
    struct last_member last = {0};
    struct type *type = typing->model;
    int64_t id = typing->type_id;
    for (const struct path_step *step = path->steps + from; step < path->steps + to; step++) {
        if (step->member) {
            last = (struct last_member){type, step->member, 0};
            id = member_id_within(id, step->member);
            typing->member_id = id;
            typing->type_offset += step->member->offset;
        } else {
            last.indexes++;
            typing->type_offset += step->index == UNKNOWN ? 0 : step->index * step->type->size;
        }
        type = step->type;
    }
    return last;
}

// `first` is the step at which the paths enter the typing's type.
static void note_what_paths_pass(struct type_store *store, const struct paths *paths, unsigned first,
                                 struct typing *typing)
{
    uint32_t bit_fields[MOST_PATHS];
    for (const struct path *path = paths->items; path < paths->items + paths->count; path++) {
        const struct member *own = first < path->length ? path->steps[first].member : NULL;
        if (own && own->bit_size)
            bit_fields[typing->bit_field_count++] = own->number;
        for (unsigned i = first; i < path->length; i++)
            typing->has_unknown_index |= !path->steps[i].member && path->steps[i].index == UNKNOWN;
    }
    if (typing->bit_field_count)
        typing->bit_fields = arena_copy(&store->arena, bit_fields, typing->bit_field_count * sizeof *bit_fields);
    if (!typing->bit_fields)
        typing->bit_field_count = 0;
}

static const char *spell_variable(struct type_store *store, const char *variable, const struct path *path,
                                  unsigned indexes)
{
    LOCAL_TEXT(text);
    text_add(&text, variable);
    path_spell(path, 0, indexes, &text);
    return pool_printable(&store->pool, text_string(&text));
}

// A repeating instruction is charged to the innermost part that holds all that it covers. If its length is not known,
// that is the innermost array, or else the whole type.
static void keep_what_holds(struct paths *paths, unsigned first, const struct probe *probe)
{
    struct path *path = paths->items;
    path->length = paths_shared_length(paths);
    paths->count = 1;
    while (path->length > first && !path_step_holds(&path->steps[path->length - 1], probe->length))
        path->length--;
}

// An array of bytes that is aligned, or accessed in larger units, is storage that the code casts to something else. An
// index into it would mean nothing.
static void drop_index_of_storage(struct path *path, const struct probe *probe)
{
    if (path->length < 2 || path->steps[path->length - 1].index == UNKNOWN)
        return;
    const struct member *member = path->steps[path->length - 2].member;
    if (member && is_byte_array(member->type) && member->type->count && (member->is_aligned || probe->size > 1))
        path->length--;
}

bool typing_describe(struct type_store *store, struct type *type, const char *variable, const struct probe *probe,
                     struct typing *typing)
{
    struct paths paths;
    if (!paths_find(type, probe, &paths))
        return false;
    paths_shorten(type, probe, &paths);
    // An array variable is reported as its element type, with the index on the variable's name.
    const struct path *path = paths.items;
    unsigned first = 0;
    while (first < paths_shared_length(&paths) && !path->steps[first].member)
        type = path->steps[first++].type;
    if (probe->length)
        keep_what_holds(&paths, first, probe);
    for (unsigned i = 0; i < paths.count; i++)
        drop_index_of_storage(&paths.items[i], probe);
    unsigned shared = paths_shared_length(&paths);
    *typing = (struct typing){.type = type_name(type),
                              .type_id = type_id(type),
                              .member_id = UNKNOWN,
                              .type_size = type->size,
                              .model = type};
    if (variable)
        typing->variable = spell_variable(store, variable, path, first);
    if (variable && probe->is_global && !is_aggregate(type))
        typing->global_name = pool_printable(&store->pool, variable);
    note_what_paths_pass(store, &paths, first, typing);

    LOCAL_TEXT(field);
    struct last_member last = follow_path(path, first, shared, typing);
    path_spell(path, first, shared, &field);
    if (paths.count > 1) {
        paths_spell_alternatives(&paths, shared, &field);
        typing->type_offset += shared ? path->steps[shared - 1].within : probe->offset;
        typing->field_size = probe->size ? probe->size : UNKNOWN;
    } else {
        typing->field_type = last.member ? member_type_name(last.parent, last.member, last.indexes) : typing->type;
        typing->field_size = path_end(path, type)->size;
    }
    typing->field = field.count ? pool_printable(&store->pool, field.items) : NULL;
    return true;
}
