// The layout of a binary's types, member by member.
#pragma once

#include "types/analysis.h"

struct type;
typedef VECTOR(struct type *) type_list;

// The first element of an array stands for all of them.
struct member_row {
    struct typing typing;
    int64_t parent_id, depth, alignment, bit_offset, bit_size, hole_after;
    bool is_leaf, in_union;
};
typedef VECTOR(struct member_row) member_rows;

// Appends each distinct struct, union and class that has this name (any if NULL) and id (any if UNKNOWN). A type that
// a typing has named is found by its id at once; anything else reads every compilation unit, once.
bool layout_find_types(struct analysis *analysis, const char *name, int64_t type_id, type_list *types,
                       struct task *task);
// Appends a type's members, each before its own members.
bool layout_members(struct analysis *analysis, struct type *type, member_rows *rows, struct task *task);
