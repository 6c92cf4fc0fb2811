// DWARF types without their typedefs and qualifiers, each read once and only as deep as it is used.
#pragma once

#include "dwarf/catalog.h"

// No object is larger, so sizes and offsets can be added and turned into bits without overflow.
#define LARGEST_OBJECT (1LL << 48)

enum type_kind {
    TYPE_VOID,
    TYPE_FUNCTION,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION
};

struct member {
    const char *name; // NULL for an anonymous member or a base class
    Dwarf_Die die;
    struct type *type;
    int64_t offset; // of a bit-field: that of its storage unit
    int64_t first_bit,
        bit_size; // from the start of the struct, in memory order; the size is 0 unless it is a bit-field
    bool is_base;
};

struct type {
    enum type_kind kind;
    int64_t size;
    Dwarf_Die die, named_die; // the second is the typedef of a struct that has no tag
    const char *bare_name;
    struct type *element; // of an array; see type_target for a pointer
    int64_t count;        // of an array; 0 if it is not known
    unsigned dimension;   // of an array within its entry
    bool is_declaration;

    // Read on first use.
    struct member *members;
    size_t member_count;
    bool has_read_members, has_sought_definition;
    struct type *definition;
    const char *name;
    int64_t id, alignment;
};

struct type_store {
    struct catalog catalog;
    struct arena arena;
    struct pool pool;
    pointer_map by_die, scopes;
    struct type void_type;
};

void type_store_free(struct type_store *store);

// None of these returns NULL: what is missing or damaged is void.
struct type *type_from_die(struct type_store *store, Dwarf_Die *die);
// The type of a variable, member or parameter, or what a function returns.
struct type *type_of(struct type_store *store, Dwarf_Die *die);
// What a pointer points to. A C++ class that the unit only declares is looked for in the others.
struct type *type_target(struct type_store *store, struct type *pointer);

void type_read_members(struct type_store *store, struct type *type);
// A hash of the name and the layout.
int64_t type_id(struct type_store *store, struct type *type);
int64_t type_alignment(struct type_store *store, struct type *type);
int64_t member_alignment(struct type_store *store, struct type *parent, struct member *member);
// Whether two types are one, though they may come from different units.
bool type_equals(struct type_store *store, struct type *a, struct type *b);

// As a programmer writes it: `struct rq`, `class std::mutex`, `char *`.
const char *type_name(struct type_store *store, struct type *type);
// The declared type of a variable or member, with its typedefs and without its first `indexes` array dimensions.
const char *declared_type_name(struct type_store *store, Dwarf_Die *die, unsigned indexes);

static inline bool is_aggregate(const struct type *type)
{
    return type->kind >= TYPE_STRUCT;
}

static inline struct type *innermost_element(struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    return type;
}

static inline int64_t member_end_bit(const struct member *member)
{
    return member->first_bit + (member->bit_size ? member->bit_size : member->type->size * 8);
}

// In whole bytes.
static inline int64_t member_hole_after(const struct type *type, const struct member *member)
{
    bool is_last = member + 1 == type->members + type->member_count;
    int64_t hole = ((is_last ? type->size * 8 : member[1].first_bit) - member_end_bit(member)) / 8;
    return type->kind == TYPE_STRUCT && hole > 0 ? hole : 0;
}
