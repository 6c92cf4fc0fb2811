#include "counts/lock_counts.h"

#include "counts/lock_owner.h"
#include "counts/lock_pairs.h"
#include "streams/addresses.h"

// perf's names.
static const char *kind_of_kernel_lock(uint64_t flags)
{
    switch (flags) {
    case 0: return "semaphore";
    case LOCK_SPINS: return "spinlock";
    case LOCK_SPINS | LOCK_READ: return "rwlock:R";
    case LOCK_SPINS | LOCK_WRITE: return "rwlock:W";
    case LOCK_READ: return "rwsem:R";
    case LOCK_WRITE: return "rwsem:W";
    case LOCK_REAL_TIME: return "rt-mutex";
    case LOCK_REAL_TIME | LOCK_READ: return "rwlock-rt:R";
    case LOCK_REAL_TIME | LOCK_WRITE: return "rwlock-rt:W";
    case LOCK_PER_CPU | LOCK_READ: return "pcpu-sem:R";
    case LOCK_PER_CPU | LOCK_WRITE: return "pcpu-sem:W";
    case LOCK_MUTEX:
    case LOCK_MUTEX | LOCK_SPINS: return "mutex";
    default: return NULL;
    }
}

// Threads also wait on futexes for things that are no locks, which the library's functions on the stack give away.
static const char *kind_of_futex(uint64_t flags, const struct stack *stack, struct task *task)
{
    static const char join[] = "futex:join", condition[] = "futex:condition";
    static const struct {
        const char *part, *kind;
    } signs[] = {{"pthread_cond_", condition},
                 {"condition_variable", condition},
                 {"pthread_join", join},
                 {"pthread_clockjoin", join},
                 {"pthread_barrier_", "futex:barrier"}};
    if (flags & LOCK_FUTEX_OF_JOIN)
        return join;
    // This may be the mutex that a condition's waiter takes again.
    if (flags & LOCK_FUTEX_OF_MUTEX)
        return "futex";
    size_t library_frames = stack ? frames_of_blocking(stack, task) : 0;
    for (size_t depth = 0; stack && depth <= library_frames; depth++) {
        const char *function = frame_function(stack, depth, task);
        for (size_t i = 0; function && i < LENGTH(signs); i++)
            if (strstr(function, signs[i].part))
                return signs[i].kind;
    }
    return flags & LOCK_FUTEX_INHERITS_PRIORITY ? "futex:pi" : "futex";
}

static const char *variable_at(struct recording *recording, const struct lock_pairs *pairs, struct task *task)
{
    struct place place;
    if (pairs->key.address == UNKNOWN ||
        !place_of_address(recording, pairs->pid, pairs->moment, pairs->key.address, &place, task) || !place.symbol)
        return NULL;
    return place_with_label(&place, task) ? pool_printable(&recording->pool, place.label) : NULL;
}

// The code tells of a member, where the address tells only of the variable around it.
static void name_owner(struct recording *recording, struct lock_count *count, uint64_t flags, struct task *task)
{
    struct owner owner = owner_of_lock(recording, count->key.stack, flags, task);
    if (count->key.variable && (!owner.name || owner.member_id == UNKNOWN))
        owner = (struct owner){count->key.variable};
    count->owner = owner.name;
    count->owner_reason = owner.reason;
}

static const char *caller_of_lock(const struct stack *stack, uint64_t flags, struct task *task)
{
    if (!stack)
        return NULL;
    if (flags & LOCK_FUTEX)
        return blocking_caller(stack, task);
    return frame_function(stack, frames_of_kernel_lock(stack, task), task);
}

static bool build_lock_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    lock_pairs_map paired CLEANUP(map_free) = {0};
    LOCAL_MAP(struct lock_count, counts);
    if (!lock_pairs_count(recording, &paired, task))
        return false;
    vector_each (pairs, &paired) {
        if (wait_sums_are_empty(&pairs->sums))
            continue;
        uint64_t flags = pairs->key.flags;
        const struct stack *stack = pairs->key.stack;
        const char *kind = flags & LOCK_FUTEX ? kind_of_futex(flags, stack, task) : kind_of_kernel_lock(flags);
        struct lock_count_key key = {kind, pairs->pid, pairs->key.address, stack, variable_at(recording, pairs, task)};
        struct lock_count *count = map_put(&counts, &key);
        if (!count || !task_continues(task, "naming locks", -1))
            return false;
        if (wait_sums_are_empty(&count->sums)) {
            count->caller = caller_of_lock(stack, flags, task);
            name_owner(recording, count, flags, task);
        }
        wait_sums_add(&count->sums, &pairs->sums);
    }
    return rows_append(rows, counts.items, counts.count);
}

const struct row_source lock_counts = {sizeof(struct lock_count), build_lock_counts};
