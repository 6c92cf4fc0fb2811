#include "counts/lock_pairs.h"

#include "streams/blind_spots.h"
#include "streams/time_order.h"

#include <linux/futex.h>

// Waits nest: a futex's around a mutex's, around its spinlock's, around those of interrupts.
enum { DEEPEST_WAITS = 8 };

// What the word of a C library's mutex holds while threads wait for it.
enum { CONTENDED_MUTEX = 2 };

// Numbers of the recorded kernel that this machine's headers may lack or give otherwise.
enum { FUTEX_LOCK_PI_MONOTONIC = 13, ERROR_TRY_AGAIN = -11 };

struct open_wait {
    uint64_t start;
    int64_t cpu;
    uint32_t entry; // in `counts`
    uint32_t flags;
    uint64_t address;
    bool is_selected; // by its thread and CPU
};

struct waiter {
    int64_t key; // a tid; or below 0, a CPU for its idle thread and for those that have no tid
    struct span_cache span;
    size_t depth;
    struct open_wait waits[DEEPEST_WAITS];
};

struct pairing {
    struct wait_decoder decoder;
    struct blind_spots blind;
    struct resolver resolver;
    MAP(struct waiter) waiters;
    lock_pairs_map *counts;
    bool mutexes_spin_first;
    pointer_map later_sites; // of the tracepoints by which a mutex's wait goes on
};

static void pairing_free(struct pairing *pairing)
{
    wait_decoder_close(&pairing->decoder);
    blind_spots_free(&pairing->blind);
    map_free(&pairing->waiters);
    map_free(&pairing->later_sites);
}

static void count_wait(struct pairing *pairing, const struct open_wait *wait, uint64_t end, bool is_measured)
{
    struct wait_sums *sums = &pairing->counts->items[wait->entry].sums;
    if (wait->is_selected)
        wait_sums_count(sums, pairing->decoder.recording->selector, wait->start, end, is_measured);
}

// Gives up on the waits above a depth, whose ends were not seen.
static void abandon(struct pairing *pairing, struct waiter *waiter, size_t depth)
{
    while (waiter->depth > depth)
        count_wait(pairing, &waiter->waits[--waiter->depth], NEVER, false);
}

static bool is_selected(struct pairing *pairing, const struct wait_event *event, uint64_t moment)
{
    const struct selector *selector = pairing->decoder.recording->selector;
    if (!selector)
        return true;
    const char *comm = resolve_comm(&pairing->resolver, event->tid, moment);
    return selector_allows_thread(selector, event->pid, event->tid, comm) && selector_allows_cpu(selector, event->cpu);
}

static void push_wait(struct pairing *pairing, struct waiter *waiter, const struct wait_event *event, uint32_t flags)
{
    uint64_t moment = wait_event_moment(pairing->decoder.recording, event);
    bool is_futex = flags & LOCK_FUTEX;
    struct lock_pairs_key key = {event->stack, flags, (int64_t)event->value};
    if (is_futex)
        key.space = resolve_space(&pairing->resolver, event->pid, moment);
    if (flags & LOCK_MUTEX)
        key.site = (uint32_t)event->subject;
    if (pairing->counts->count >= MOST_LOCK_ENTRIES && !map_get(pairing->counts, &key))
        key.address = UNKNOWN;
    size_t known = pairing->counts->count;
    struct lock_pairs *entry = map_put(pairing->counts, &key);
    if (!entry)
        return;
    if (pairing->counts->count > known) {
        entry->moment = moment;
        entry->pid = is_futex ? event->pid : UNKNOWN;
    }
    if (waiter->depth == DEEPEST_WAITS)
        abandon(pairing, waiter, 0);
    waiter->waits[waiter->depth++] = (struct open_wait){event->time, event->cpu,   entry - pairing->counts->items,
                                                        flags,       event->value, is_selected(pairing, event, moment)};
}

static void pop_wait(struct pairing *pairing, struct waiter *waiter, const struct wait_event *event)
{
    const struct open_wait *wait = &waiter->waits[--waiter->depth];
    bool is_known;
    if ((wait->flags & (LOCK_SPINS | LOCK_MUTEX)) == LOCK_SPINS && wait->cpu == event->cpu)
        is_known = !blind_spots_overlap(&pairing->blind, wait->cpu, wait->start, event->time);
    else
        is_known = event->tid > 0 && !blind_spots_overlap(&pairing->blind, ANY_CPU, wait->start, event->time);
    count_wait(pairing, wait, event->time, is_known);
}

// How many waits lie below and at the innermost for a lock of the kernel; 0 if there is none.
static size_t depth_of_lock(const struct waiter *waiter, uint64_t address)
{
    size_t depth = waiter->depth;
    while (depth && (waiter->waits[depth - 1].address != address || (waiter->waits[depth - 1].flags & LOCK_FUTEX)))
        depth--;
    return depth;
}

static void begin_lock(struct pairing *pairing, struct waiter *waiter, const struct wait_event *event)
{
    uint32_t flags = event->flags % LOCK_FUTEX;
    size_t depth = depth_of_lock(waiter, event->value);
    uint32_t earlier_flags = depth ? waiter->waits[depth - 1].flags : 0;
    // A mutex tells each time that its waiter turns from spinning to sleeping, or back.
    if (earlier_flags & flags & LOCK_MUTEX) {
        uint64_t site = (uint32_t)event->subject;
        const struct lock_pairs_key *first = &pairing->counts->items[waiter->waits[depth - 1].entry].key;
        if (site != first->site)
            map_put(&pairing->later_sites, &site);
        return;
    }
    // With other flags, it is the spinlock with which a semaphore or an rt_mutex begins.
    if (depth && (earlier_flags == flags || flags != LOCK_SPINS))
        abandon(pairing, waiter, depth - 1);
    push_wait(pairing, waiter, event, flags);
    pairing->mutexes_spin_first |= flags == (LOCK_MUTEX | LOCK_SPINS);
}

// A wait for a mutex that was first seen in one of its later turns had begun before the recording, or in a loss.
static void discount_late_starts(const struct pairing *pairing)
{
    vector_each (entry, pairing->counts) {
        bool is_late = entry->key.flags == LOCK_MUTEX && pairing->mutexes_spin_first;
        if (is_late || ((entry->key.flags & LOCK_MUTEX) && map_get(&pairing->later_sites, &entry->key.site)))
            entry->sums = (struct wait_sums){.unmeasured = entry->sums.waits + entry->sums.unmeasured};
    }
}

static void end_lock(struct pairing *pairing, struct waiter *waiter, const struct wait_event *event)
{
    size_t depth = depth_of_lock(waiter, event->value);
    if (!depth)
        return;
    abandon(pairing, waiter, depth);
    pop_wait(pairing, waiter, event);
}

// A thread that joins another waits for the kernel to clear the word that holds its tid, on a shared futex.
static bool is_join(struct pairing *pairing, const struct wait_event *event)
{
    uint64_t moment = wait_event_moment(pairing->decoder.recording, event);
    if ((event->flags & FUTEX_PRIVATE_FLAG) || event->subject <= CONTENDED_MUTEX || event->subject == event->tid)
        return false;
    return resolve_pid(&pairing->resolver, event->subject, moment) == event->pid;
}

static uint32_t purpose_of_futex(struct pairing *pairing, const struct wait_event *event)
{
    if ((event->flags & ~FUTEX_PRIVATE_FLAG) == FUTEX_WAIT && event->subject == CONTENDED_MUTEX)
        return LOCK_FUTEX_OF_MUTEX;
    return is_join(pairing, event) ? LOCK_FUTEX_OF_JOIN : 0;
}

static void enter_futex(struct pairing *pairing, struct waiter *waiter, const struct wait_event *event)
{
    abandon(pairing, waiter, 0);
    switch (event->flags & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET: push_wait(pairing, waiter, event, LOCK_FUTEX | purpose_of_futex(pairing, event)); break;
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI_MONOTONIC:
    case FUTEX_WAIT_REQUEUE_PI: push_wait(pairing, waiter, event, LOCK_FUTEX | LOCK_FUTEX_INHERITS_PRIORITY); break;
    default: break;
    }
}

static void exit_futex(struct pairing *pairing, struct waiter *waiter, const struct wait_event *event)
{
    bool is_waiting = waiter->depth && (waiter->waits[0].flags & LOCK_FUTEX);
    abandon(pairing, waiter, is_waiting);
    // The word had changed already, so the thread never slept.
    if ((int64_t)event->value == ERROR_TRY_AGAIN)
        waiter->depth = 0;
    else if (is_waiting)
        pop_wait(pairing, waiter, event);
}

// If the tid has passed to a new thread, the waits of the old one will never end.
static void identify(struct pairing *pairing, struct waiter *waiter, uint64_t moment)
{
    resolver_find_thread(&pairing->resolver, waiter->key, moment);
    waiter->span = pairing->resolver.thread;
    if (!waiter->span.is_known || !waiter->depth)
        return;
    int64_t born = pairing->resolver.timeline->threads.items[waiter->span.epoch.thread].start_time;
    if (born != UNKNOWN && (uint64_t)born > waiter->waits[0].start)
        abandon(pairing, waiter, 0);
}

static bool pair_events(void *context, const struct wait_event *events, size_t count)
{
    struct pairing *pairing = context;
    for (const struct wait_event *event = events; event < events + count; event++) {
        int64_t key = event->tid > 0 ? event->tid : -1 - (int64_t)(uint32_t)event->cpu;
        struct waiter *waiter = map_put(&pairing->waiters, &key);
        if (!waiter)
            return false;
        uint64_t moment = wait_event_moment(pairing->decoder.recording, event);
        if (!span_holds(&waiter->span, key, moment))
            identify(pairing, waiter, moment);
        switch (event->kind) {
        case WAIT_LOCK_BEGIN: begin_lock(pairing, waiter, event); break;
        case WAIT_LOCK_END: end_lock(pairing, waiter, event); break;
        case WAIT_FUTEX_ENTER: enter_futex(pairing, waiter, event); break;
        default: exit_futex(pairing, waiter, event); break;
        }
    }
    return !memory_failed();
}

bool lock_pairs_count(struct recording *recording, lock_pairs_map *counts, struct task *task)
{
    struct pairing pairing CLEANUP(pairing_free) = {.counts = counts};
    if (!wait_decoder_open(&pairing.decoder, recording, TOPIC_LOCKS, task))
        return false;
    if (!wait_decoder_role(&pairing.decoder, WAIT_LOCK_BEGIN) && !wait_decoder_role(&pairing.decoder, WAIT_FUTEX_ENTER))
        return true;
    pairing.decoder.wants_stacks = true;
    if (!resolver_open(&pairing.resolver, recording, task) ||
        !blind_spots_find(&pairing.blind, &pairing.decoder, task) ||
        !wait_events_in_order(&pairing.decoder, pair_events, &pairing, task))
        return false;
    vector_each (waiter, &pairing.waiters)
        abandon(&pairing, waiter, 0);
    discount_late_starts(&pairing);
    return true;
}
