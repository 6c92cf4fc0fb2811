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
// Zeroed pages that take no memory until they are written. munmap frees them.
void *memory_reserve(size_t size);
// For reserved pages that are all about to be written. A fault for each would take longer than the writing.
void memory_prepare_pages(uint8_t *start, size_t size);

// For allocations that a library failed to make.
void memory_note_failure(void);
// For memory that could not be filled from its file. It has the same effect, and gives the statement its message.
void memory_note_unreadable(const char *path, const char *cause);
bool memory_failed(void);
void memory_clear_failure(void);

struct memory_failure {
    bool has_happened;
    char message[1024]; // empty unless it was a file's
};
// This thread's, and a way to pass on a worker's.
const struct memory_failure *memory_failure(void);
void memory_adopt_failure(const struct memory_failure *failure);

// Some libraries abort when an allocation fails, so a lack of memory must be met here first: allocations fail while
// a few megabytes are still free. Call this before a library takes much more. It notes a failure.
bool memory_has_room(size_t size);

// The last resort, for a library whose handler must not return: memory_give_up notes a failure and jumps out of the
// innermost memory_guard. What the functions in between had allocated is lost.
void memory_guard(void (*work)(void *context), void *context);
__attribute__((noreturn)) void memory_give_up(void);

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
