// What the files of the BTF source share. A "record" is one of BTF's numbered descriptions, a struct btf_type.
// Each btf_ function below that is not explained is the operation of that purpose in types/source.h.
#pragma once

#include "binary/binary.h"
#include "btf/records.h"
#include "types/source.h"

struct placed_variable {
    uint64_t address;
    uint32_t id, size;
};

struct name_count {
    uint64_t key; // a hash of the name
    uint32_t count;
};

struct btf_source {
    struct type_source operations;
    struct binary *binary;
    struct records *records; // NULL if the BTF is damaged
    bool has_opened, has_placed_variables;
    VECTOR(struct placed_variable) variables;
    MAP(struct name_count) function_names; // how many functions of the binary have each
};

// What a type's `origin` points to. That of a member points to its struct btf_member.
struct btf_origin {
    uint32_t id;       // 0 for a pointer or an array that no record describes, or a function without a prototype
    uint32_t named_id; // the same, or the typedef of a struct that has no tag
};

static inline struct btf_source *btf_source_of(const struct type_store *store)
{
    return (struct btf_source *)store->source;
}

static inline struct btf_origin *record_origin_of(const struct type *type)
{
    return type->origin;
}

// A store's `by_origin` has the types of records, of functions and of variables that have no record.
static inline uint64_t record_key(uint32_t id)
{
    return (uint64_t)id << 1 | 1; // odd, as the keys of the others are not
}

static inline uint64_t address_key(uint64_t address)
{
    return address << 1;
}

// source.c. Opened on first use; NULL if the BTF is damaged, and then there are no types to ask about.
const struct records *btf_records(const struct type_store *store);

// types.c. None returns NULL: what is missing or damaged is void.
struct type *btf_type_of(struct type_store *store, uint32_t id);
struct type *btf_new_type(struct type_store *store, uint32_t id, enum type_kind kind, uint64_t size);
struct type *btf_read_target(struct type *pointer);
void btf_read_members(struct type *type, member_list *members);
struct type *btf_read_prototype(struct type *function, type_list *parameters);
// The only struct with a name, or NULL.
struct type *btf_common_struct(struct type_store *store, struct source_unit *unit, const char *bare_name);

// spelling.c
void btf_spell(struct type *type, struct text *name);
void btf_spell_member(struct type *parent, const struct member *member, unsigned indexes, struct text *name);

// functions.c
struct type *btf_function_at(struct type_store *store, uint64_t address);

// variables.c
bool btf_variable_at(struct type_store *store, struct source_unit *unit, enum reach reach, bool is_thread_local,
                     uint64_t address, struct static_variable *variable);
bool btf_variable_named(struct type_store *store, struct source_unit *unit, const char *name,
                        struct static_variable *variable);
