// A phase touches the memory of one owner, under the thread name "=OWNER". That memory is in a shared mapping whose
// pages are unmapped just before, so the page faults in it are exactly the accesses whose owner is known.
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define KEEP __attribute__((noinline))
#define ARENA ((char *)0x200000000000)
enum { ARENA_SIZE = 256 << 20, SPACING = 8192 };

static volatile long sink;

KEEP static void *take(size_t size)
{
    static size_t used;
    if (!used && mmap(ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != ARENA)
        abort();
    char *block = ARENA + used;
    used += (size / SPACING + 1) * SPACING;
    return block;
}

#define PHASE(owner, work)                                                                                             \
    (madvise(ARENA, ARENA_SIZE, MADV_DONTNEED), prctl(PR_SET_NAME, "=" owner), sink = (long)(work),                    \
     prctl(PR_SET_NAME, "between"))
