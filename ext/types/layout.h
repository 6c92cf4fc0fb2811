// The layout of a binary's types, member by member.
#pragma once

#include "dataflow/analysis.h"

struct type;
typedef VECTOR(struct type *) type_list;

// The first element of an array stands for all of them.
struct member_row {
    struct typing typing;
    int64_t parent_id, ordinal, depth, alignment, bit_offset, bit_size, hole_after, is_leaf, in_union;
};
typedef VECTOR(struct member_row) member_rows;

// Appends the structs, unions and classes that have a name: at least those with this one, unless it is NULL. Reads
// every compilation unit, once.
bool layout_named_types(struct analysis *analysis, const char *name, type_list *types, struct task *task);
// By its id or that of a member, if a typing has named it; else NULL.
struct type *layout_met_type(struct analysis *analysis, int64_t id);
bool layout_has_name(const struct type *type);
const char *layout_type_name(const struct type *type);
int64_t layout_type_id(const struct type *type);
// Lists a type's members, each before its own members.
bool layout_members(struct analysis *analysis, struct type *type, member_rows *rows, struct task *task);
