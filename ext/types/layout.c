#include "types/layout.h"

#include "dataflow/analysis_state.h"

enum { MOST_ROWS = 100000 };

// A cheap test, before the qualified name is built. A backslash may stand for a byte that is not printable.
static bool may_be_named(struct named_die *entry, const char *name)
{
    const char *bare_name = dwarf_diename(&entry->die);
    return !name || (bare_name && (ends_with(name, bare_name) || strchr(name, '\\')));
}

bool layout_named_types(struct analysis *analysis, const char *name, type_list *types, struct task *task)
{
    struct type_store *store = &analysis->store;
    store->catalog.task = task;
    const struct index *index = catalog_index(&store->catalog, NULL, true);
    for (size_t i = 0; index && i < index->entries.count; i++) {
        struct named_die *entry = &index->entries.items[i];
        if (dwarf_tag(&entry->die) == DW_TAG_variable || !may_be_named(entry, name))
            continue;
        struct type *type = type_from_die(store, &entry->die);
        if (!task_continues(task, "reading types", (double)i / (double)index->entries.count))
            return false;
        if (is_aggregate(type) && type_id(store, type))
            (void)vector_push(types, type);
    }
    return task_ok(task);
}

struct type *layout_met_type(struct analysis *analysis, int64_t id)
{
    return pointer_map_get(&analysis->met_types, id);
}

bool layout_has_name(const struct type *type)
{
    return type->bare_name;
}

// These two were worked out when the type was listed or met.
const char *layout_type_name(const struct type *type)
{
    return type->name;
}

int64_t layout_type_id(const struct type *type)
{
    return type->id;
}

struct lister {
    struct type_store *store;
    member_rows *rows;
    struct text field;
};

static void list_members(struct lister *lister, struct type *type, const struct member_row *parent);

// An anonymous member or a base class is no part of the paths through it, but has a row of its own.
static const char *field_of(struct lister *lister, struct member *member)
{
    size_t start = lister->field.count;
    text_add(&lister->field, start ? "." : "");
    if (member->name)
        text_add(&lister->field, member->name);
    else if (member->is_base)
        text_format(&lister->field, "<%s>", type_name(lister->store, member->type));
    else
        text_add(&lister->field, member->type->kind == TYPE_UNION ? "<union>" : "<struct>");
    const char *field = pool_printable(&lister->store->pool, text_string(&lister->field));
    if (!member->name)
        text_truncate(&lister->field, start);
    return field;
}

static void list_member(struct lister *lister, struct type *type, struct member *member,
                        const struct member_row *parent)
{
    struct type_store *store = lister->store;
    struct type *element = innermost_element(member->type);
    size_t start = lister->field.count;
    struct member_row row = {.typing = parent->typing,
                             .parent_id = parent->typing.member_id,
                             .ordinal = (int64_t)lister->rows->count,
                             .depth = parent->depth + 1,
                             .alignment = member_alignment(store, type, member),
                             .bit_offset = member->bit_size ? member->first_bit - member->offset * 8 : UNKNOWN,
                             .bit_size = member->bit_size ? member->bit_size : UNKNOWN,
                             .hole_after = member_hole_after(type, member),
                             .is_leaf = !is_aggregate(element),
                             .in_union = parent->in_union || type->kind == TYPE_UNION};
    struct typing *typing = &row.typing;
    typing->member_id = member_id_within(row.parent_id == UNKNOWN ? typing->type_id : row.parent_id, type, member);
    typing->field = field_of(lister, member);
    typing->type_offset += member->offset;
    typing->field_size = member->type->size;
    typing->field_type = dwarf_tag(&member->die) == DW_TAG_variant_part ? type_name(store, member->type)
                                                                        : declared_type_name(store, &member->die, 0);
    if (vector_push(lister->rows, row) && !row.is_leaf) {
        for (const struct type *array = member->type; array != element; array = array->element)
            text_add(&lister->field, "[]");
        list_members(lister, element, &row);
    }
    text_truncate(&lister->field, start);
}

static void list_members(struct lister *lister, struct type *type, const struct member_row *parent)
{
    type_read_members(lister->store, type);
    for (size_t i = 0; i < type->member_count && parent->depth < LONGEST_PATH && lister->rows->count < MOST_ROWS; i++)
        list_member(lister, type, &type->members[i], parent);
}

bool layout_members(struct analysis *analysis, struct type *type, member_rows *rows, struct task *task)
{
    struct type_store *store = &analysis->store;
    store->catalog.task = task;
    struct lister lister = {store, rows, {0}};
    struct member_row root = {.typing = {.type = type_name(store, type),
                                         .type_id = type_id(store, type),
                                         .member_id = UNKNOWN,
                                         .type_size = type->size},
                              .depth = -1};
    rows->count = 0;
    list_members(&lister, type, &root);
    free(lister.field.items);
    return task_ok(task);
}
