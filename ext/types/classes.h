// What C++ and Rust lay out in a type without listing it as a plain member. Each is recognised by its shape, and none
// by a library's names.
#pragma once

#include "types/type.h"

// Sets `held` in each member that is raw bytes set aside for one of the struct's template arguments, as the nodes of
// containers keep their values. type_read_members calls it.
void type_find_held_values(struct type *type);

// Where the last member ends. A derived class may put its own members in the padding after that.
int64_t type_data_size(struct type *type);

// The virtual base of a class, placed as in an object that is no base itself. NULL unless it has exactly one.
struct member *type_virtual_base(struct type *type);
// The virtual base whose distance is `slot` bytes into the table of the vtable pointer at `offset`, or NULL.
struct type *type_virtual_base_in_slot(struct type *type, int64_t offset, int64_t slot);

// A Rust collection may keep a pointer to bytes, and name its element type only in a marker of no size. Gives that
// type for the struct that has the marker, or NULL.
struct type *type_marked_element(struct type *type);

// Whether it is, or has within it, a class that is declared but not defined.
bool type_lacks_definition(struct type *type);
