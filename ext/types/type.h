// The model of a program's types, free of any debug format. A type here has no typedefs or qualifiers, and a function
// is a type too. Types come from a source (source.h) and belong to a store. Each is read once, and only as deep as it
// is used: a struct's members and a pointer's target are fetched when they are first asked for.
//
// One C struct is described again by every unit that includes it, so compare types with type_equals, and not by
// address. That also works between stores.
#pragma once

#include "base/task.h"

// No object is larger, so sizes and offsets can be added and turned into bits without overflow.
#define LARGEST_OBJECT (1LL << 48)

// Bounds every walk through types or their descriptions, which a damaged file can make circular.
enum { MOST_NESTING = 48 };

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
    struct type *type;
    void *origin;        // the source's own note of where it is described
    int64_t offset;      // of a bit-field: that of its storage unit
    int64_t first_bit;   // from the start of the struct, in memory order
    int64_t bit_size;    // 0 unless it is a bit-field
    int64_t vtable_slot; // of a virtual base: where in the vtable its distance is, always negative; else 0
    struct member *held; // the value that these raw bytes are for, or NULL; see classes.h
    uint32_t number;     // its position in its type, from which its id is made
    bool is_base, is_vtable_pointer;
    bool is_aligned; // its declaration asks for an alignment
};

// The numbers of members that a type does not list.
enum { HELD_VALUE_NUMBER = 1 << 30, VIRTUAL_BASE_NUMBER };

typedef VECTOR(struct member) member_list;
typedef VECTOR(struct type *) type_list;

struct prototype {
    struct type *result;
    size_t parameter_count;
    struct type *parameters[];
};

struct type {
    enum type_kind kind;
    int64_t size;
    const char *bare_name; // without keyword or scopes; NULL if it has none
    struct type_store *store;
    void *origin;         // the source's own note of where it is described
    struct type *element; // of an array; see type_target for a pointer
    int64_t count;        // of an array; 0 if it is not known

    // Of a struct or union.
    bool is_declaration; // so its size and members are not known
    bool is_opaque;      // and the code that declares it cannot access it

    // Of a function.
    bool never_returns;
    bool is_assembly;
    bool is_defined; // the compiler saw its code, and not only a declaration
    bool is_copy;    // one of several that were made from one in the source

    // Read on first use.
    bool has_read_members, has_sought_definition;
    struct member *members; // and after them its own virtual bases, which have no fixed place
    size_t member_count, virtual_base_count;
    const struct prototype *prototype;
    struct type *definition;
    const char *name;
    int64_t id, alignment;

    // The same, by classes.c.
    bool has_sought_virtual_base, has_sought_marked_element, has_checked_definitions, lacks_definition;
    struct member *virtual_base;
    struct type *marked_element;

    // And by generic.c.
    bool has_checked_library, is_from_library;
};

// The types of one binary. One thread at a time.
struct type_store {
    struct type_source *source;
    struct task *task; // of the call in progress
    bool big_endian;
    struct arena arena;
    struct pool pool;
    pointer_map by_origin; // for the source to read each type once
    struct type void_type;
    VECTOR(struct type_store *) lenders; // of other binaries, for the classes that this one only declares
};

// The source must outlive the store.
void type_store_init(struct type_store *store, struct type_source *source, bool big_endian);
void type_store_free(struct type_store *store);
// Each call from outside begins with this.
void type_store_set_task(struct type_store *store, struct task *task);

// None of these returns NULL: what is missing or damaged is void.
struct type *type_new(struct type_store *store, enum type_kind kind, uint64_t size, void *origin);
// What a pointer points to.
struct type *type_target(struct type *pointer);
// For a struct that one unit only declares, what another defines, or else a lender. Otherwise the type itself.
struct type *type_definition(struct type *type);
// NULL unless the type is a function.
const struct prototype *type_prototype(struct type *function);

void type_read_members(struct type *type);
// A hash of the name and the layout.
int64_t type_id(struct type *type);
int64_t type_alignment(struct type *type);
int64_t scalar_alignment(int64_t size);
int64_t member_alignment(struct type *parent, struct member *member);
bool type_equals(struct type *a, struct type *b);

// As a programmer writes it: `struct rq`, `class std::mutex`, `char *`.
const char *type_name(struct type *type);
// As the member is declared, with its typedefs, and without its first `indexes` array dimensions.
const char *member_type_name(struct type *parent, const struct member *member, unsigned indexes);

// A size or an offset from a file. One that no object can have counts as 0.
static inline int64_t bounded(uint64_t number)
{
    return number < LARGEST_OBJECT ? (int64_t)number : 0;
}

static inline bool is_aggregate(const struct type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

// Whether it is made of members or elements.
static inline bool has_parts(const struct type *type)
{
    return type->kind == TYPE_ARRAY || is_aggregate(type);
}

static inline bool is_byte_array(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type->element->kind == TYPE_INTEGER && type->element->size == 1;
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
