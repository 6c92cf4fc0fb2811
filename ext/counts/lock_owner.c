#include "counts/lock_owner.h"

#include "counts/lock_pairs.h"

static const char no_locking_function[] = "no locking function on the stack";

static struct owner owner_of_kernel_lock(struct recording *recording, const struct stack *stack, struct task *task)
{
    size_t depth = frames_of_kernel_lock(stack, task);
    // These take the run queue that holds the lock.
    while (depth && strstr(frame_function(stack, depth - 1, task), "rq_lock"))
        depth--;
    return depth ? owner_of_argument(recording, stack, depth - 1, 0, task) : UNOWNED(no_locking_function);
}

// Which argument of a C library's function is the object that it waits on; negative if the function is not known.
static int argument_of_futex(const char *function, uint64_t flags)
{
    static const char *const takers[] = {"pthread_mutex_", "pthread_rwlock_",     "pthread_barrier_wait",
                                         "sem_wait",       "sem_timedwait",       "sem_clockwait",
                                         "lll_lock_wait",  "futex_abstimed_wait", "futex_lock_pi"};
    if (!function)
        return -1;
    if (strstr(function, "pthread_cond_"))
        return flags & LOCK_FUTEX_OF_MUTEX ? 1 : 0;
    if (same_text(function, "syscall"))
        return 1;
    return contains_one_of(function, takers) ? 0 : -1;
}

// glibc has no frame pointers, so a chain goes from its inner wait straight to the program. That wait has no symbol
// unless there is a debug file; the one for the library's own locks always has.
static void restore_mutex_lock(struct stack *user, struct task *task)
{
    struct place *leaf = place_with_symbol(user->frames[0].place, task);
    if (!leaf || !starts_with_any(leaf->dso_name, "libc.so libc-2. libpthread "))
        return;
    if (leaf->symbol && !ends_with(leaf->symbol, "lll_lock_wait"))
        return;
    struct symbol_table *table = dso_symbols(leaf->dso);
    const struct symbol *lock = table ? symbol_table_named(table, "pthread_mutex_lock") : NULL;
    struct place *place = lock ? place_at((struct location){leaf->dso, lock->address}, PLACE_OF_ADDRESS) : NULL;
    if (place)
        user->frames[0].place = place;
}

// The search allows for a missing frame only above a leaf, so it gets the user's part as a stack of its own.
static struct owner owner_of_futex(struct recording *recording, const struct stack *stack, uint64_t flags,
                                   struct task *task)
{
    size_t kernel_frames = frames_of_kernel(stack);
    size_t size = (stack->depth - kernel_frames) * sizeof(struct frame);
    struct stack *user AUTO_FREE = size ? memory_zeroed(1, sizeof *user + size) : NULL;
    if (!user)
        return UNOWNED(no_locking_function);
    user->depth = stack->depth - kernel_frames;
    memcpy(user->frames, stack->frames + kernel_frames, size);
    // With no frame of the program's in sight, the leaf is still the library's.
    size_t library_frames = frames_of_blocking(user, task);
    if (library_frames == 1 && (flags & LOCK_FUTEX_OF_MUTEX))
        restore_mutex_lock(user, task);
    for (size_t depth = library_frames ? library_frames : 1; depth--;) {
        int argument = argument_of_futex(frame_function(user, depth, task), flags);
        if (argument >= 0)
            return owner_of_argument(recording, user, depth, argument, task);
    }
    return UNOWNED(no_locking_function);
}

struct owner owner_of_lock(struct recording *recording, const struct stack *stack, uint64_t flags, struct task *task)
{
    if (!stack)
        return UNOWNED("no stack");
    if (flags & LOCK_FUTEX_OF_JOIN)
        return UNOWNED("not a lock");
    return flags & LOCK_FUTEX ? owner_of_futex(recording, stack, flags, task)
                              : owner_of_kernel_lock(recording, stack, task);
}
