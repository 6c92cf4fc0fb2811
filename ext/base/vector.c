#include "base/vector.h"

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t larger = *capacity ? *capacity * 2 : 8;
    if (larger < wanted)
        larger = wanted;
    void *block;
    memcpy(&block, items, sizeof block);
    block = memory_resize(block, larger, item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = larger;
    return true;
}

struct ranked {
    uint64_t key;
    size_t index;
};

static void distribute(const struct ranked *from, struct ranked *to, size_t count, int shift)
{
    size_t starts[257] = {0};
    for (size_t i = 0; i < count; i++)
        starts[((from[i].key >> shift) & 0xff) + 1]++;
    for (int digit = 0; digit < 256; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) & 0xff]++] = from[i];
}

// A radix sort: symbol tables are sorted on the way to every report, and qsort is several times slower.
bool sort_by_key(void *items, size_t count, size_t item_size)
{
    const size_t words = item_size / sizeof(uint64_t);
    const uint64_t *keys = items;
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= keys[i * words] ^ keys[0];
        is_sorted &= keys[(i - 1) * words] <= keys[i * words];
    }
    if (is_sorted)
        return true;

    struct ranked *ranks AUTO_FREE = memory_zeroed(count * 2, sizeof *ranks);
    char *copy AUTO_FREE = memory_resize(NULL, count, item_size);
    if (!ranks || !copy)
        return false;
    struct ranked *from = ranks, *to = ranks + count;
    for (size_t i = 0; i < count; i++)
        from[i] = (struct ranked){keys[i * words], i};
    for (int shift = 0; shift < 64; shift += 8) {
        if (!((varying >> shift) & 0xff))
            continue;
        distribute(from, to, count, shift);
        struct ranked *sorted = to;
        to = from;
        from = sorted;
    }
    memcpy(copy, items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * item_size, copy + from[i].index * item_size, item_size);
    return true;
}
