#include "base/vector.h"

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = larger(*capacity ? *capacity * 2 : 8, wanted);
    void *block;
    memcpy(&block, items, sizeof block);
    block = memory_resize(block, grown, item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, FEW_ITEMS = 96 };

// A rank holds one half of an item's key above its index.
static void distribute(const uint64_t *from, uint64_t *to, size_t count, int shift)
{
    uint32_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i] >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i] >> shift) % DIGITS]++] = from[i];
}

// Moves each item to its place by following cycles, which needs no second copy of them all.
static void permute(char *items, size_t count, size_t item_size, uint64_t *ranks, void *spare)
{
    for (size_t start = 0; start < count; start++) {
        if ((uint32_t)ranks[start] == start)
            continue;
        memcpy(spare, items + start * item_size, item_size);
        for (size_t at = start, from = 0; (uint32_t)ranks[at] != at; at = from) {
            from = (uint32_t)ranks[at];
            ranks[at] = at;
            memcpy(items + at * item_size, from == start ? spare : items + from * item_size, item_size);
        }
    }
}

// Quicker than setting up the digits' counters, if the items are few.
static void insert_each(uint64_t *ranks, const uint64_t *keys, size_t words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at && keys[ranks[at - 1] * words] > keys[i * words]; at--)
            ranks[at] = ranks[at - 1];
        ranks[at] = i;
    }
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

    uint64_t *ranks AUTO_FREE = memory_resize(NULL, count <= UINT32_MAX ? count * 2 + words : SIZE_MAX, sizeof *ranks);
    if (!ranks)
        return false;
    if (count <= FEW_ITEMS) {
        insert_each(ranks, keys, words, count);
        permute(items, count, item_size, ranks, ranks + count * 2);
        return true;
    }
    uint64_t *from = ranks, *to = ranks + count;
    for (int half = 0; half < 64 && varying >> half; half += 32) {
        for (size_t i = 0; i < count; i++) {
            uint32_t index = half ? (uint32_t)from[i] : i;
            from[i] = keys[index * words] >> half << 32 | index;
        }
        for (int shift = 0; shift < 32; shift += DIGIT_BITS) {
            if (!(((uint32_t)(varying >> half) >> shift) % DIGITS))
                continue;
            distribute(from, to, count, 32 + shift);
            uint64_t *sorted = to;
            to = from;
            from = sorted;
        }
    }
    permute(items, count, item_size, from, ranks + count * 2);
    return true;
}
