// BTF as a source of types. It describes types, the prototypes of functions and per-CPU variables. It has no units, no
// addresses of functions, and nothing about where code keeps its variables.
#pragma once

#include "binary/binary.h"
#include "types/source.h"

// The binary must outlive it. BTF that is damaged describes nothing.
struct type_source *btf_source_create(struct binary *binary);

// A struct or union that has another as a member, not counting arrays.
struct embedding {
    struct type *outer;
    int64_t offset;
};
typedef VECTOR(struct embedding) embedding_list;

// Appends every place where a struct is a member. Only BTF can answer quickly, since it describes each struct once.
// `inner` must come from such a source.
void btf_embeddings_of(struct type *inner, embedding_list *embeddings);

// Whether the binary has BTF that can be read.
bool btf_is_readable(struct binary *binary);
