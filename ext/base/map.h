// A hash map whose entries lie in a vector, in the order added. An entry begins with a member `key`, which is a whole
// number of 64-bit words with no padding. Adding an entry moves the others.
#pragma once

#include "base/vector.h"

struct map_slot {
    uint32_t hash, position; // position counts from 1; 0 is a free slot
};

struct map {
    char *items;
    size_t count, capacity;
    struct map_slot *slots;
    size_t mask;
};

#define MAP(type)                                                                                                      \
    union {                                                                                                            \
        struct map raw;                                                                                                \
        VECTOR(type);                                                                                                  \
    }
#define LOCAL_MAP(type, name) MAP(type) name CLEANUP(map_free) = {0}

// Keys are hashed and compared as bytes, so each struct that is one is followed by this, with all of its members.
#define ASSERT_KEY(type, ...)                                                                                          \
    _Static_assert(sizeof(type) == SIZE_OF_MEMBERS(type, __VA_ARGS__), #type " has padding, or an unlisted member")
#define SIZE_OF_MEMBERS(type, ...)                                                                                     \
    NINTH(__VA_ARGS__, SUM8, SUM7, SUM6, SUM5, SUM4, SUM3, SUM2, MEMBER_SIZE, )(type, __VA_ARGS__)
#define NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define SUM2(type, first, ...) (MEMBER_SIZE(type, first) + MEMBER_SIZE(type, __VA_ARGS__))
#define SUM3(type, first, ...) (MEMBER_SIZE(type, first) + SUM2(type, __VA_ARGS__))
#define SUM4(type, first, ...) (MEMBER_SIZE(type, first) + SUM3(type, __VA_ARGS__))
#define SUM5(type, first, ...) (MEMBER_SIZE(type, first) + SUM4(type, __VA_ARGS__))
#define SUM6(type, first, ...) (MEMBER_SIZE(type, first) + SUM5(type, __VA_ARGS__))
#define SUM7(type, first, ...) (MEMBER_SIZE(type, first) + SUM6(type, __VA_ARGS__))
#define SUM8(type, first, ...) (MEMBER_SIZE(type, first) + SUM7(type, __VA_ARGS__))

#define map_key_size(map)                                                                                              \
    ASSERTED(sizeof(__typeof__((map)->items->key)),                                                                    \
             offsetof(__typeof__(*(map)->items), key) == 0 && sizeof(__typeof__((map)->items->key)) % 8 == 0,          \
             "an entry begins with its key, a whole number of 64-bit words")
#define map_call(function, map, wanted)                                                                                \
    ((__typeof__((map)->items))function(&(map)->raw, 1 ? (wanted) : &(map)->items->key, map_key_size(map),             \
                                        vector_item_size(map)))
// The entry with a key, or NULL.
#define map_get(map, wanted) map_call(map_find, map, wanted)
// The entry with a key, added with its other members zero if it is new. NULL when memory runs out.
#define map_put(map, wanted) map_call(map_find_or_add, map, wanted)

// For about this many entries in all, so that adding them moves none.
bool map_make_room(struct map *map, size_t count, size_t entry_size);
void *map_add(struct map *map, const void *key, size_t key_size, size_t entry_size, uint32_t hash);
void map_free(void *map);

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text), seed) : seed;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5ULL) * 0x9e3779b97f4a7c15ULL;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Ids that users see are positive, and stay exact in tools that hold numbers as doubles.
static inline int64_t hash_to_id(uint64_t hash)
{
    return (int64_t)(hash >> 11);
}

ALWAYS_INLINE uint64_t map_key_word(const void *key, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)key + offset, sizeof word);
    return word;
}

// Each word has a multiplier of its own, so that no product waits for another.
ALWAYS_INLINE uint32_t map_hash(const void *key, size_t key_size)
{
    uint64_t sum = 0, multiplier = 0x9e3779b97f4a7c15ULL;
#pragma GCC unroll 8
    for (size_t at = 0; at < key_size; at += 8) {
        __uint128_t product = (__uint128_t)map_key_word(key, at) * multiplier;
        sum += (uint64_t)product ^ (uint64_t)(product >> 64);
        multiplier *= 0xbf58476d1ce4e5b9ULL;
    }
    return (uint32_t)((sum * 0x94d049bb133111ebULL) >> 32);
}

ALWAYS_INLINE void *map_find_hashed(const struct map *map, const void *key, size_t key_size, size_t entry_size,
                                    uint32_t hash)
{
    if (!map->count)
        return NULL;
    for (size_t at = hash & map->mask; map->slots[at].position; at = (at + 1) & map->mask) {
        if (map->slots[at].hash != hash)
            continue;
        char *entry = map->items + (map->slots[at].position - 1) * entry_size;
        uint64_t difference = 0;
        // Unrolled, a key can stay in registers; as a vector it would stall on the stores that built it.
#pragma GCC unroll 8
        for (size_t offset = 0; offset < key_size; offset += 8)
            difference |= map_key_word(key, offset) ^ map_key_word(entry, offset);
        if (!difference)
            return entry;
    }
    return NULL;
}

ALWAYS_INLINE void *map_find(const struct map *map, const void *key, size_t key_size, size_t entry_size)
{
    return map_find_hashed(map, key, key_size, entry_size, map_hash(key, key_size));
}

ALWAYS_INLINE void *map_find_or_add(struct map *map, const void *key, size_t key_size, size_t entry_size)
{
    uint32_t hash = map_hash(key, key_size);
    void *entry = map_find_hashed(map, key, key_size, entry_size, hash);
    return entry ? entry : map_add(map, key, key_size, entry_size, hash);
}

// The commonest map: from a number, or a 64-bit hash, to an object.
struct pointer_entry {
    uint64_t key;
    void *value;
};
typedef MAP(struct pointer_entry) pointer_map;

static inline void *pointer_map_get(const pointer_map *map, uint64_t key)
{
    const struct pointer_entry *entry = map_get(map, &key);
    return entry ? entry->value : NULL;
}

static inline bool pointer_map_set(pointer_map *map, uint64_t key, const void *value)
{
    struct pointer_entry *entry = map_put(map, &key);
    if (entry)
        entry->value = (void *)value;
    return entry;
}
