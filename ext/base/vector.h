// A growable array. A zeroed vector is empty.
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

// Declares a local vector that is freed on return.
#define LOCAL_VECTOR(type, name) VECTOR(type) name AUTO_FREE = {0}

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))
#define vector_reserve(vector, wanted)                                                                                 \
    ((wanted) <= (vector)->capacity ||                                                                                 \
     vector_grow(&(vector)->items, &(vector)->capacity, wanted, vector_item_size(vector)))
#define vector_push(vector, ...)                                                                                       \
    (vector_reserve(vector, (vector)->count + 1) &&                                                                    \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))
#define vector_last(vector) (&(vector)->items[(vector)->count - 1])
#define vector_each(item, vector)                                                                                      \
    for (__auto_type(item) = (vector)->items; (item) && (item) != (vector)->items + (vector)->count; (item)++)
#define vector_sort(vector, compare)                                                                                   \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, vector_item_size(vector), compare) : (void)0)
#define vector_free(vector) (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

// These sort and search by `key`, which must be the items' first member and a uint64_t. The sort is stable.
#define vector_sort_by(vector, key) sort_by_key((vector)->items, (vector)->count, keyed_item_size(vector, key))
#define vector_count_up_to(vector, key, most)                                                                          \
    count_up_to((vector)->items, (vector)->count, keyed_item_size(vector, key), most)
#define keyed_item_size(vector, key)                                                                                   \
    ASSERTED(vector_item_size(vector),                                                                                 \
             offsetof(__typeof__(*(vector)->items), key) == 0 && sizeof((vector)->items->key) == sizeof(uint64_t),     \
             "the key must be a leading uint64_t")

// The same for a vector of uint64_t.
#define numbers_sort(vector) sort_by_key((vector)->items, (vector)->count, sizeof(uint64_t))
#define numbers_count_up_to(vector, most) count_up_to((vector)->items, (vector)->count, sizeof(uint64_t), most)

// Three-way comparison of two numbers.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
bool sort_by_key(void *items, size_t count, size_t item_size);

// How many of the sorted items have a key that is at most `key`.
static inline size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        bool is_past = *(const uint64_t *)((const char *)items + (low + half) * item_size) > key;
        low = is_past ? low : low + half + 1;
        count = is_past ? half : count - half - 1;
    }
    return low;
}
