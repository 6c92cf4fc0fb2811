// What the tables of waits share. A wait is measured only if both of its ends were recorded, with no blind spot
// between them. One whose beginning was seen, and whose length is not known, is counted as `unmeasured`.
// Filters apply once the ends are paired, and a wait counts with the part of it that is inside a window of time.
#pragma once

#include "streams/selector.h"
#include "streams/stack.h"
#include "streams/wait_events.h"

struct wait_sums {
    uint64_t waits, wait_time, max_wait, unmeasured;
    uint64_t max_start; // when the longest began
    bool has_totals;    // some of the time came summed up, so `waits` and `max_wait` are not known
};

// The time of a wait's beginning or end that was not seen.
#define NEVER UINT64_MAX

// Counts as much of a wait as is within the selected times. At least one of its ends must have been seen.
static inline void wait_sums_count(struct wait_sums *sums, const struct selector *selector, uint64_t start,
                                   uint64_t end, bool is_measured)
{
    struct time_part part = {start, end - start};
    if (selector && !selector_clip(selector, start == NEVER ? end : start, end == NEVER ? start : end, &part))
        return;
    if (!is_measured) {
        sums->unmeasured++;
        return;
    }
    if (part.length > sums->max_wait || !sums->waits) {
        sums->max_wait = part.length;
        sums->max_start = part.start;
    }
    sums->waits++;
    sums->wait_time += part.length;
}

static inline bool wait_sums_are_empty(const struct wait_sums *sums)
{
    return !sums->waits && !sums->unmeasured;
}

void wait_sums_add(struct wait_sums *sums, const struct wait_sums *more);

// How many frames at the leaf belong to the code that does the waiting: the kernel's locks and scheduler, or for a
// user program the kernel and the libraries of threads. The next frame, if any, is the caller that users look for.
size_t frames_of_kernel_lock(const struct stack *stack, struct task *task);
size_t frames_of_blocking(const struct stack *stack, struct task *task);
size_t frames_of_kernel(const struct stack *stack);
// The function that a thread off the CPU, or in a futex, waits in.
const char *blocking_caller(const struct stack *stack, struct task *task);
// The function in a frame, or else its binary's name in brackets. NULL past the end, and in an unknown binary.
const char *frame_function(const struct stack *stack, size_t depth, struct task *task);
