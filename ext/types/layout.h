// The layout of a binary's types, member by member, as pahole shows it.
#pragma once

#include "types/type.h"
#include "types/typing.h"

// The first element of an array stands for all of them.
struct member_row {
    struct typing typing;
    int64_t parent_id, ordinal, depth, alignment, bit_offset, bit_size, hole_after, is_leaf, in_union;
};
typedef VECTOR(struct member_row) member_rows;

// In whole bytes, up to the next member or the end of the type.
int64_t member_hole_after(struct type *type, const struct member *member);
// Lists the structs, unions and classes that have a name: at least those with this one, unless it is NULL. Their `id`
// and `name` are set. Reads every compilation unit, once.
bool layout_named_types(struct type_store *store, const char *name, type_list *types, struct task *task);
// Lists a type's members, each before its own members.
bool layout_members(struct type *type, member_rows *rows, struct task *task);
