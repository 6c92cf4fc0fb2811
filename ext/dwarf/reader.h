// What the files of the DWARF source share. An "entry" is one of DWARF's debugging information entries, a Dwarf_Die.
// Each read_ or find_ function below that is not explained is the operation of that purpose in types/source.h.
#pragma once

#include "dwarf/catalog.h"
#include "types/source.h"

struct dwarf_source {
    struct type_source operations;
    struct catalog catalog;
    struct arena arena;
    pointer_map units;  // by their entries
    pointer_map scopes; // see spelling.c
};

struct source_unit {
    Dwarf_Die die;
};

// What a type's `origin` points to. That of a member points to its entry.
struct type_origin {
    Dwarf_Die die;
    Dwarf_Die named_die; // the same, or the typedef of a struct that has no tag
    unsigned dimension;  // of an array within its entry, which may have several
};

static inline struct dwarf_source *source_of(const struct type_store *store)
{
    return (struct dwarf_source *)store->source;
}

// Ready to work for the store's task.
static inline struct catalog *catalog_of(const struct type_store *store)
{
    source_of(store)->catalog.task = store->task;
    return &source_of(store)->catalog;
}

static inline struct type_origin *origin_of(const struct type *type)
{
    return type->origin;
}

// types.c. None returns NULL: what is missing or damaged is void.
struct type *type_from_die(struct type_store *store, Dwarf_Die *die);
// The type of a variable, member or parameter, or what a function returns.
struct type *type_of(struct type_store *store, Dwarf_Die *die);
struct type *new_type(struct type_store *store, Dwarf_Die *die, enum type_kind kind, uint64_t size);

// members.c
void read_members(struct type *type, member_list *members);
int64_t read_stated_alignment(struct type *type, const struct member *member);

// spelling.c
void spell_type(struct type *type, struct text *name);
void spell_member_type(struct type *parent, const struct member *member, unsigned indexes, struct text *name);

// body.c
struct source_unit *find_unit_at(struct type_store *store, uint64_t address);
void read_body(struct type_store *store, uint64_t address, struct function_body *body);

// statics.c
bool find_variable_at(struct type_store *store, struct source_unit *unit, enum reach reach, bool is_thread_local,
                      uint64_t address, struct static_variable *variable);
bool find_variable_named(struct type_store *store, struct source_unit *unit, const char *name,
                         struct static_variable *variable);

// declarations.c
void read_type_file(struct type *type, struct text *path);
void read_variable_file(struct type_store *store, const struct variable_piece *piece, struct text *path);
bool has_destructor(struct type *type);
