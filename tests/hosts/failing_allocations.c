// Linked into a copy of the extension with --wrap, so that the host decides which of its allocations fails.
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)
bool host_fails_allocation(void);
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_reallocarray(void *block, size_t count, size_t size) __asm__("__real_reallocarray");
void *real_aligned_alloc(size_t alignment, size_t size) __asm__("__real_aligned_alloc");
char *real_strdup(const char *text) __asm__("__real_strdup");
#pragma GCC visibility pop

void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *failing_reallocarray(void *block, size_t count, size_t size) __asm__("__wrap_reallocarray");
void *failing_aligned_alloc(size_t alignment, size_t size) __asm__("__wrap_aligned_alloc");
char *failing_strdup(const char *text) __asm__("__wrap_strdup");

void *failing_calloc(size_t count, size_t size)
{
    return host_fails_allocation() ? NULL : real_calloc(count, size);
}

void *failing_reallocarray(void *block, size_t count, size_t size)
{
    return host_fails_allocation() ? NULL : real_reallocarray(block, count, size);
}

void *failing_aligned_alloc(size_t alignment, size_t size)
{
    return host_fails_allocation() ? NULL : real_aligned_alloc(alignment, size);
}

char *failing_strdup(const char *text)
{
    return host_fails_allocation() ? NULL : real_strdup(text);
}
