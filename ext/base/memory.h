// Allocation. A failure returns NULL and is remembered for the thread, like errno, so that code which treats NULL as
// "unknown" cannot turn a lack of memory into an answer.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(memory_free_indirect)
#define MEMBER_SIZE(type, member) sizeof(((type *)0)->member)
// `value`, in an expression that compiles only if `condition` holds.
#define ASSERTED(value, condition, message)                                                                            \
    ((value) + 0 * sizeof(struct {                                                                                     \
                   _Static_assert(condition, message);                                                                 \
                   char unused;                                                                                        \
               }))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

// Stands for SQL's NULL in an integer field. No address, time or count takes this value.
#define UNKNOWN ((int64_t)0x8badf00d8badf00dULL)

void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *block, size_t count, size_t size);
char *memory_copy_text(const char *text);

// For allocations that a library or a worker thread failed to make.
void memory_note_failure(void);
bool memory_failed(void);
void memory_clear_failure(void);

static inline void memory_free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

// Zeroed blocks that live until the arena is freed.
struct arena {
    struct arena_block *blocks;
    size_t left, next_size;
    char *next;
};

void *arena_allocate(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_copy_text(struct arena *arena, const char *text, size_t length);
void arena_free(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
