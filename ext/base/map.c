#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

static void place(struct map_slot *slots, size_t mask, struct map_slot slot)
{
    size_t at = slot.hash & mask;
    while (slots[at].position)
        at = (at + 1) & mask;
    slots[at] = slot;
}

static bool is_crowded(size_t count, size_t mask)
{
    return count * 2 >= mask;
}

// Makes room for one more entry than `count`.
static bool grow_slots(struct map *map, size_t count)
{
    size_t old_size = map->slots ? map->mask + 1 : 0, size = 16;
    while (size <= UINT32_MAX && is_crowded(count, size - 1))
        size *= 2;
    if (size > UINT32_MAX) {
        memory_note_failure();
        return false;
    }
    // A fresh page of calloc's would fault twice, since a slot is read before it is written.
    struct map_slot *slots = memory_resize(NULL, size, sizeof *slots);
    if (!slots)
        return false;
    memset(slots, 0, size * sizeof *slots);
    for (size_t at = 0; at < old_size; at++)
        if (map->slots[at].position)
            place(slots, size - 1, map->slots[at]);
    free(map->slots);
    map->slots = slots;
    map->mask = size - 1;
    return true;
}

bool map_make_room(struct map *map, size_t count, size_t entry_size)
{
    return (!is_crowded(count, map->mask) || grow_slots(map, count)) &&
           (count <= map->capacity || vector_grow(&map->items, &map->capacity, count, entry_size));
}

void *map_add(struct map *map, const void *key, size_t key_size, size_t entry_size, uint32_t hash)
{
    if (is_crowded(map->count, map->mask) && !grow_slots(map, map->count))
        return NULL;
    if (map->count == map->capacity && !vector_grow(&map->items, &map->capacity, map->count + 1, entry_size))
        return NULL;
    char *entry = map->items + map->count++ * entry_size;
    memcpy(entry, key, key_size);
    memset(entry + key_size, 0, entry_size - key_size);
    place(map->slots, map->mask, (struct map_slot){hash, (uint32_t)map->count});
    return entry;
}

void map_free(void *map)
{
    struct map *raw = map;
    free(raw->items);
    free(raw->slots);
    *raw = (struct map){0};
}
