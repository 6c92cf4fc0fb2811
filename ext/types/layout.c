#include "types/layout.h"

#include "types/path.h"
#include "types/source.h"

enum { MOST_ROWS = 100000 };

bool layout_named_types(struct type_store *store, const char *name, type_list *types, struct task *task)
{
    store->task = task;
    store->source->named_structs(store, name, types);
    vector_each (type, types) {
        if (!task_continues(task, "reading types", (double)(type - types->items) / (double)types->count))
            return false;
        type_id(*type);
    }
    return task_ok(task);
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
        text_format(&lister->field, "<%s>", type_name(member->type));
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
    struct type *element = innermost_element(member->type);
    size_t start = lister->field.count;
    struct member_row row = {.typing = parent->typing,
                             .parent_id = parent->typing.member_id,
                             .ordinal = (int64_t)lister->rows->count,
                             .depth = parent->depth + 1,
                             .alignment = member_alignment(type, member),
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
    typing->field_type = member_type_name(type, member, 0);
    if (vector_push(lister->rows, row) && !row.is_leaf) {
        for (const struct type *array = member->type; array != element; array = array->element)
            text_add(&lister->field, "[]");
        list_members(lister, element, &row);
    }
    text_truncate(&lister->field, start);
}

static void list_members(struct lister *lister, struct type *type, const struct member_row *parent)
{
    type_read_members(type);
    for (size_t i = 0; i < type->member_count && parent->depth < LONGEST_PATH && lister->rows->count < MOST_ROWS; i++)
        list_member(lister, type, &type->members[i], parent);
}

bool layout_members(struct type *type, member_rows *rows, struct task *task)
{
    struct type_store *store = type->store;
    store->task = task;
    struct lister lister = {store, rows, {0}};
    struct member_row root = {.typing = {.type = type_name(type),
                                         .type_id = type_id(type),
                                         .member_id = UNKNOWN,
                                         .type_size = type->size,
                                         .model = type},
                              .depth = -1};
    rows->count = 0;
    list_members(&lister, type, &root);
    free(lister.field.items);
    return task_ok(task);
}
