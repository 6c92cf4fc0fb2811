// One piece of BTF as libbpf has parsed it, with an index of its names. A module's piece is split: it goes on
// numbering types and names where its kernel's, the base, ends. Nothing changes once it is open, so all the modules of
// a kernel share one base, in any thread.
#pragma once

#include "base/map.h"
#include "binary/image.h"

#include <bpf/btf.h>

enum name_space { NAMES_OF_STRUCTS = 1, NAMES_OF_FUNCTIONS, NAMES_OF_VARIABLES, NAMES_OF_INTEGERS };

struct named_record {
    uint64_t key; // a hash of the name and its space
    uint32_t id;  // of the last record that has them
};

// A member whose type is a struct or a union.
struct nested_record {
    uint64_t inner;
    uint32_t outer, offset;
};

struct records {
    struct btf *btf;
    struct records *base; // NULL unless it is split
    uint32_t first_id, end_id;
    MAP(struct named_record) names;
    uint32_t *namesakes; // for each of its own records, the one before with the same name, or 0
    VECTOR(struct nested_record) nested;

    // Of one that is not split.
    uint64_t hash; // of its bytes
    unsigned users;
    struct records *next;
};

// `raw_base` is empty unless `raw` is split. NULL if either is damaged, or if memory ran out. `owner` is their file.
struct records *records_open(struct bytes raw, struct bytes raw_base, const struct image *owner);
void records_close(struct records *records);

// The id of the last record with a name, or 0. Its own come before those of the base.
uint32_t records_find(const struct records *records, enum name_space space, const char *name);
// The one before it in the same piece, or 0.
uint32_t records_namesake(const struct records *records, uint32_t id);

// Every id and name that a record refers to exists. Id 0 is void.
static inline const struct btf_type *record_at(const struct records *records, uint32_t id)
{
    return btf__type_by_id(records->btf, id);
}

// NULL for the empty name.
static inline const char *name_at(const struct records *records, uint32_t offset)
{
    const char *name = btf__name_by_offset(records->btf, offset);
    return name && *name ? name : NULL;
}
