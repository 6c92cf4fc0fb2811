// Which types are a program's own, and which are generic: made to be part of many things, as containers and locks are.
#pragma once

#include "types/type.h"

typedef VECTOR(const char *) type_patterns;

struct ownership_rules {
    const type_patterns *generic; // the user's
    bool is_kernel;
};

// Whether a source file is a system header, or part of a language's own library.
bool is_library_file(const char *path);
// Whether a binary is one of those libraries, so that nothing in it is the program's own.
bool is_library_binary(const char *path);

// Of a struct, union or class that has a name.
bool type_is_generic(struct type *type, const struct ownership_rules *rules);
// Whether a variable of this type holds what it points to, as a container does and an iterator does not.
bool type_holds_memory(struct type *type, const struct ownership_rules *rules);

// Without `struct`, `class` or `union`.
const char *type_plain_name(struct type *type);
