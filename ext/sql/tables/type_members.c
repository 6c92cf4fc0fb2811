// The members of each type, as pahole shows them.
#include "counts/known_types.h"
#include "sql/tables/shared_columns.h"

struct member_scan {
    struct scan scan;
    type_list types;
    size_t next_type, next_member;
    member_rows members;
};

static bool open_members(struct scan *scan)
{
    int64_t id = scan_wanted_integer(scan, "type_id");
    return recording_find_types(scan->recording, scan_wanted_text(scan, "type"),
                                id == UNKNOWN ? scan_wanted_integer(scan, "member_id") : id,
                                &((struct member_scan *)scan)->types, scan->task);
}

static bool next_member(struct scan *scan)
{
    struct member_scan *own = (struct member_scan *)scan;
    while (own->next_member == own->members.count) {
        if (own->next_type == own->types.count ||
            !task_continues(scan->task, "listing members", (double)own->next_type / (double)own->types.count))
            return false;
        struct type *type = own->types.items[own->next_type++];
        own->next_member = own->members.count = 0;
        if (scan_allows(scan, "type_id", integer_cell(type->id)) && scan_allows(scan, "type", text_cell(type->name)) &&
            !layout_members(type, &own->members, scan->task))
            return false;
    }
    scan->row = &own->members.items[own->next_member++];
    scan->position = own->members.items[own->next_member - 1].typing.member_id;
    return true;
}

static void close_members(struct scan *scan)
{
    vector_free(&((struct member_scan *)scan)->types);
    vector_free(&((struct member_scan *)scan)->members);
}

static union cell get_cacheline(void *row, struct scan *scan)
{
    return integer_cell(((const struct member_row *)row)->typing.type_offset / scan->recording->cacheline_size);
}

static union cell get_cacheline_size(void *row, struct scan *scan)
{
    (void)row;
    return integer_cell(scan->recording->cacheline_size);
}

#define FIELD(name, description) MEMBER(#name, INTEGER, struct member_row, name, description)

static const struct column columns[] = {
    FIELD(parent_id, "the `member_id` of the member that it is part of"),
    FIELD(ordinal, "its place in the type's listing, where each member comes before its own"),
    FIELD(depth, "0 for the type's own members"),
    FIELD(alignment, "in bytes"),
    FIELD(bit_offset, "of a bit-field: bits from `type_offset`, in memory order"),
    FIELD(bit_size, "of a bit-field"),
    FIELD(is_leaf, "0 for a struct or a union, or an array of them"),
    FIELD(in_union, "1 if it is in a union, at any depth"),
    FIELD(hole_after, "unused whole bytes up to the next member or the end of its parent"),
    COMPUTED("cacheline", INTEGER, get_cacheline, "the line in which it starts"),
    COMPUTED("cacheline_size", INTEGER, get_cacheline_size, "the size of a line on the recorded machine"),
    {0},
};

const struct table type_members_table = {
    "type_members",
    "Each member of each struct, union and class, at every depth. The first element of an array stands for all.",
    {{type_columns}, {type_size_columns}, {columns}},
    .scan_size = sizeof(struct member_scan),
    .open = open_members,
    .next = next_member,
    .close = close_members,
    .seek_columns = {"type_id", "member_id"},
};
