#pragma once

#include "base/cursor.h"

// Padded with zeros, because some recordings pad short ids and do not say so. perf keeps the first 20 bytes.
struct build_id {
    uint8_t bytes[20];
    uint32_t size; // 0 if there is none
};

static inline struct build_id build_id_from(struct bytes bytes)
{
    struct build_id id = {0};
    size_t size = bytes.size < sizeof id.bytes ? bytes.size : sizeof id.bytes;
    for (size_t i = 0; i < size; i++)
        if ((id.bytes[i] = bytes.data[i]))
            id.size = size;
    while (id.size > 8 && !load_u32(id.bytes + id.size - 4, false))
        id.size -= 4;
    return id;
}

static inline bool build_id_equals(const struct build_id *a, const struct build_id *b)
{
    return !memcmp(a->bytes, b->bytes, sizeof a->bytes);
}
