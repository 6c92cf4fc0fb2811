#include "types/layout.h"

#include "types/classes.h"
#include "types/path.h"
#include "types/source.h"

enum { MOST_ROWS = 100000 };

int64_t member_hole_after(struct type *type, const struct member *member)
{
    if (type->kind != TYPE_STRUCT)
        return 0;
    int64_t next_bit = type->size * 8;
    if (member->number + 1ULL < type->member_count)
        next_bit = member[1].first_bit;
    else if (member->number < type->member_count && type_virtual_base(type))
        next_bit = type_virtual_base(type)->first_bit;
    return next_bit > member_end_bit(member) ? (next_bit - member_end_bit(member)) / 8 : 0;
}

bool layout_named_types(struct type_store *store, const char *name, type_list *types, struct task *task)
{
    type_store_set_task(store, task);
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

static void list_members(struct lister *lister, struct type *type, bool is_base, const struct member_row *parent);

// An anonymous member or a base class is no part of the paths through it, but has a row of its own.
static const char *field_of(struct lister *lister, struct member *member)
{
    size_t start = lister->field.count;
    text_add(&lister->field, start ? "." : "");
    if (member->name)
        text_add(&lister->field, member->name);
    else if (member->is_base || member->number == HELD_VALUE_NUMBER)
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
                             .is_leaf = !is_aggregate(element) && !member->held,
                             .in_union = parent->in_union || type->kind == TYPE_UNION};
    struct typing *typing = &row.typing;
    typing->member_id = member_id_within(row.parent_id == UNKNOWN ? typing->type_id : row.parent_id, member);
    typing->field = field_of(lister, member);
    typing->type_offset += member->offset;
    typing->field_size = member->type->size;
    typing->field_type = member_type_name(type, member, 0);
    bool is_listed = vector_push(lister->rows, row);
    if (is_listed && member->held && row.depth < LONGEST_PATH)
        list_member(lister, member->type, member->held, &row);
    if (is_listed && is_aggregate(element)) {
        for (const struct type *array = member->type; array != element; array = array->element)
            text_add(&lister->field, "[]");
        list_members(lister, element, member->is_base, &row);
    }
    text_truncate(&lister->field, start);
}

static void list_members(struct lister *lister, struct type *type, bool is_base, const struct member_row *parent)
{
    if (parent->depth >= LONGEST_PATH)
        return;
    type_read_members(type);
    for (size_t i = 0; i < type->member_count && lister->rows->count < MOST_ROWS; i++)
        list_member(lister, type, &type->members[i], parent);
    if (!is_base && type_virtual_base(type) && lister->rows->count < MOST_ROWS)
        list_member(lister, type, type_virtual_base(type), parent);
}

bool layout_members(struct type *type, member_rows *rows, struct task *task)
{
    struct type_store *store = type->store;
    type_store_set_task(store, task);
    struct lister lister = {store, rows, {0}};
    struct member_row root = {.typing = {.type = type_name(type),
                                         .type_id = type_id(type),
                                         .member_id = UNKNOWN,
                                         .type_size = type->size,
                                         .model = type},
                              .depth = -1};
    rows->count = 0;
    list_members(&lister, type, false, &root);
    free(lister.field.items);
    return task_ok(task);
}
