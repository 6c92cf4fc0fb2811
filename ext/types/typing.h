// What users are told about one access: the outermost type known, and the path to the member within it.
#pragma once

#include "base/map.h"

// What is not known is NULL or UNKNOWN. Exactly one of `type` and `type_reason` is set.
struct typing {
    const char *type, *field, *type_reason, *field_type, *variable;
    const char *global_name; // of a global variable that is a scalar or an array of them
    int64_t type_offset, type_id, member_id, type_size, field_size;

    struct type *model;       // what `type` names
    bool may_borrow;          // a class that only another binary defines could improve it; see analysis_create_borrower
    bool has_unknown_index;   // `field` has a `[]`
    unsigned bit_field_count; // of the type's own bit-fields, those that the access may be to
    const uint32_t *bit_fields; // their positions among its members
};

#define UNTYPED(reason)                                                                                                \
    {                                                                                                                  \
        .type_reason = (reason), .type_offset = UNKNOWN, .type_id = UNKNOWN, .member_id = UNKNOWN,                     \
        .type_size = UNKNOWN, .field_size = UNKNOWN                                                                    \
    }

// Equal for two typings that SQL shows alike.
static inline uint64_t typing_hash(const struct typing *typing)
{
    uint64_t hash = hash_mix(hash_mix(hash_mix(0, typing->type_id), typing->member_id), typing->type_offset);
    return hash_text(typing->global_name, hash_text(typing->field, hash_text(typing->type_reason, hash)));
}

struct type_store;
struct probe;

// Describes an access within `type`, which is that of `variable` if that is not NULL. Its text is kept in `store`.
// False if no member suits the access.
bool typing_describe(struct type_store *store, struct type *type, const char *variable, const struct probe *probe,
                     struct typing *typing);
