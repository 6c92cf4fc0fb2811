#include "base/memory.h"

#include "base/cursor.h"

#include <malloc.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_BLOCK = 4 << 10, HUGE_PAGE = 2 << 20, LEAST_IN_HUGE_PAGES = 1 << 20, LARGEST_COPIED = 16 << 20 };
enum { SPARE_ROOM = 8 << 20, MOST_UNCHECKED = 1 << 20 };

struct arena_block {
    struct arena_block *next;
    char bytes[];
};

static _Thread_local struct {
    size_t unchecked_size; // taken since the spare room was last found to be there
    sigjmp_buf *guard;
    struct memory_failure failure;
} thread;

void memory_note_failure(void)
{
    thread.failure.has_happened = true;
}

void memory_note_unreadable(const char *path, const char *cause)
{
    if (!thread.failure.has_happened)
        snprintf(thread.failure.message, sizeof thread.failure.message, "%.800s: %s; run the statement again", path,
                 cause);
    thread.failure.has_happened = true;
}

bool memory_failed(void)
{
    return thread.failure.has_happened;
}

const struct memory_failure *memory_failure(void)
{
    return &thread.failure;
}

void memory_adopt_failure(const struct memory_failure *failure)
{
    if (failure->has_happened && !thread.failure.has_happened)
        thread.failure = *failure;
}

void memory_clear_failure(void)
{
    thread.failure.has_happened = false;
    *thread.failure.message = 0;
}

static void *map_zeros(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages != MAP_FAILED)
        return pages;
    memory_note_failure();
    return NULL;
}

// Looks for `wanted` bytes and the spare room, unless little was taken since the last look.
static void check_room(size_t taken, size_t wanted)
{
    thread.unchecked_size += taken + wanted;
    if (thread.unchecked_size < MOST_UNCHECKED)
        return;
    void *room = map_zeros(wanted + SPARE_ROOM);
    if (!room)
        return;
    munmap(room, wanted + SPARE_ROOM);
    thread.unchecked_size = 0;
}

bool memory_has_room(size_t size)
{
    check_room(0, size);
    return !thread.failure.has_happened;
}

void *memory_reserve(size_t size)
{
    void *pages = map_zeros(size);
    check_room(size, 0);
    return pages;
}

void memory_prepare_pages(uint8_t *start, size_t size)
{
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (size >= before + HUGE_PAGE)
        madvise(start + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    if (size > (size_t)getpagesize())
        madvise(start, size, MADV_POPULATE_WRITE);
}

void memory_guard(void (*work)(void *context), void *context)
{
    sigjmp_buf here, *outer = thread.guard;
    thread.guard = &here;
    if (!sigsetjmp(here, false))
        work(context);
    thread.guard = outer;
}

void memory_give_up(void)
{
    memory_note_failure();
    siglongjmp(*thread.guard, 1);
}

static void *checked(void *block)
{
    if (!block)
        memory_note_failure();
    return block;
}

// Page faults are a fifth of a short report's time, so a large block is made of whole huge pages.
static bool takes_huge_pages(size_t count, size_t size)
{
    return count <= LARGEST_COPIED && size <= LARGEST_COPIED && count * size >= LEAST_IN_HUGE_PAGES &&
           count * size <= LARGEST_COPIED;
}

static void *allocate_huge_pages(size_t size)
{
    size = align_up(size, HUGE_PAGE);
    void *block = aligned_alloc(HUGE_PAGE, size);
    if (block)
        madvise(block, size, MADV_HUGEPAGE);
    return block;
}

static void *move_to_huge_pages(void *block, size_t size)
{
    size_t old_size = malloc_usable_size(block);
    void *moved = size <= old_size ? block : allocate_huge_pages(size);
    if (block && moved && moved != block) {
        memcpy(moved, block, old_size);
        free(block);
    }
    return moved;
}

// A still larger block is left where realloc can move it without a copy. The advice covers all its pages, because
// splitting its mapping would prevent that.
static void *checked_block(void *block, size_t size)
{
    size_t before = size > LARGEST_COPIED ? (uintptr_t)block % getpagesize() : 0;
    if (block && size > LARGEST_COPIED)
        madvise((char *)block - before, before + malloc_usable_size(block), MADV_HUGEPAGE);
    if (block)
        check_room(size, 0);
    return checked(block);
}

void *memory_zeroed(size_t count, size_t size)
{
    if (takes_huge_pages(count, size)) {
        void *block = checked_block(allocate_huge_pages(count * size), count * size);
        return block ? memset(block, 0, count * size) : NULL;
    }
    return checked_block(calloc(count ? count : 1, size ? size : 1), count * size);
}

void *memory_resize(void *block, size_t count, size_t size)
{
    if (takes_huge_pages(count, size))
        return checked_block(move_to_huge_pages(block, count * size), count * size);
    return checked_block(reallocarray(block, count ? count : 1, size ? size : 1), count * size);
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return checked(NULL);
    size = size ? (size + 7) & ~(size_t)7 : 8;
    if (size > arena->left) {
        size_t usual = arena->next_size ? arena->next_size : FIRST_BLOCK;
        bool own_block = size > usual / 4;
        struct arena_block *block = memory_zeroed(1, sizeof *block + (own_block ? size : usual));
        if (!block)
            return NULL;
        block->next = arena->blocks;
        arena->blocks = block;
        arena->next_size = usual * 2 < LEAST_IN_HUGE_PAGES ? usual * 2 : HUGE_PAGE - sizeof *block;
        if (own_block)
            return block->bytes;
        arena->next = block->bytes;
        arena->left = usual;
    }
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
