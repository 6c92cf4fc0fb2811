#include "streams/time_order.h"

#include "base/parallel.h"
#include "streams/time_span.h"

#include <stdatomic.h>

enum { SLICES_PER_THREAD = 4 };

// The events of one slice.
struct batch {
    wait_event_list events;
    size_t open_runs;
};

// Events whose times do not fall.
struct run {
    uint64_t time; // of `next`
    const struct wait_event *next, *end;
    struct batch *batch;
};

// A wave is the slices that are decoded together, while the waves before are merged.
struct ordering {
    const struct wait_decoder *decoder;
    wait_consumer *consume;
    void *context;
    VECTOR(struct timed_slice) slices;
    VECTOR(struct batch *) batches, wave, spare;
    size_t wave_start;       // in `slices`
    VECTOR(struct run) heap; // the earliest first
    struct arena arena;
    struct wait_stacks *stacks; // one for each thread, as they come
    atomic_flag is_taken[MOST_THREADS];
};

static void ordering_free(struct ordering *ordering)
{
    for (unsigned i = 0; ordering->stacks && i < ordering->decoder->recording->threads; i++)
        wait_stacks_free(&ordering->stacks[i]);
    free(ordering->stacks);
    vector_each (batch, &ordering->batches)
        vector_free(&(*batch)->events);
    vector_free(&ordering->slices);
    vector_free(&ordering->batches);
    vector_free(&ordering->wave);
    vector_free(&ordering->spare);
    vector_free(&ordering->heap);
    arena_free(&ordering->arena);
}

static bool plan_slices(struct ordering *ordering, struct task *task)
{
    const struct rows *slices = recording_rows(ordering->decoder->recording, &timed_slices, task);
    if (!slices)
        return false;
    rows_each (const struct timed_slice, timed, slices)
        if (!vector_push(&ordering->slices, *timed))
            return false;
    return vector_sort_by(&ordering->slices, earliest);
}

// Where times tie, the file's order decides.
static bool is_before(const struct run *a, const struct run *b)
{
    return a->time != b->time ? a->time < b->time : a->next->position < b->next->position;
}

static void sink_first_run(struct ordering *ordering)
{
    struct run *runs = ordering->heap.items, sinking = runs[0];
    size_t at = 0;
    for (size_t child = 1; child < ordering->heap.count; child = 2 * at + 1) {
        if (child + 1 < ordering->heap.count && is_before(&runs[child + 1], &runs[child]))
            child++;
        if (!is_before(&runs[child], &sinking))
            break;
        runs[at] = runs[child];
        at = child;
    }
    runs[at] = sinking;
}

static bool add_run(struct ordering *ordering, struct run run)
{
    if (!vector_push(&ordering->heap, run))
        return false;
    struct run *runs = ordering->heap.items;
    size_t at = ordering->heap.count - 1;
    for (; at && is_before(&run, &runs[(at - 1) / 2]); at = (at - 1) / 2)
        runs[at] = runs[(at - 1) / 2];
    runs[at] = run;
    run.batch->open_runs++;
    return true;
}

static bool add_runs(struct ordering *ordering, struct batch *batch)
{
    if (!batch->events.count)
        return vector_push(&ordering->spare, batch);
    const struct wait_event *start = batch->events.items, *end = start + batch->events.count;
    for (const struct wait_event *event = start + 1; event <= end; event++) {
        if (event < end && event->time >= event[-1].time)
            continue;
        if (!add_run(ordering, (struct run){start->time, start, event, batch}))
            return false;
        start = event;
    }
    return true;
}

// The time before which the first run has no rival.
static uint64_t rival_time(const struct ordering *ordering, uint64_t horizon)
{
    for (size_t child = 1; child <= 2 && child < ordering->heap.count; child++)
        if (ordering->heap.items[child].time < horizon)
            horizon = ordering->heap.items[child].time;
    return horizon;
}

// Passes on all that is earlier than the slices from the present wave on.
static bool merge(struct ordering *ordering)
{
    bool is_last = ordering->wave_start == ordering->slices.count;
    uint64_t horizon = is_last ? UINT64_MAX : ordering->slices.items[ordering->wave_start].earliest;
    struct run *first = ordering->heap.items;
    while (ordering->heap.count && (is_last || first->time < horizon)) {
        const struct wait_event *start = first->next++;
        uint64_t rival = rival_time(ordering, horizon);
        while (first->next < first->end && first->next->time < rival)
            first->next++;
        if (!ordering->consume(ordering->context, start, first->next - start))
            return false;
        if (first->next < first->end) {
            first->time = first->next->time;
        } else {
            if (!--first->batch->open_runs && !vector_push(&ordering->spare, first->batch))
                return false;
            *first = ordering->heap.items[--ordering->heap.count];
        }
        sink_first_run(ordering);
    }
    return true;
}

static bool decode_slice(struct ordering *ordering, size_t index, struct task *task)
{
    struct recording *recording = ordering->decoder->recording;
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open_unfiltered(&stream, recording, ordering->slices.items[ordering->wave_start + index].slice, task);
    // A local copy, so that threads do not write to one cache line.
    wait_event_list events = ordering->wave.items[index]->events;
    events.count = 0;
    size_t own = 0;
    while (atomic_flag_test_and_set(&ordering->is_taken[own]))
        own = (own + 1) % recording->threads;
    bool is_read = resolver_open(&stream.resolver, recording, task) &&
                   wait_events_read(ordering->decoder, &stream, &ordering->stacks[own], &events);
    atomic_flag_clear(&ordering->is_taken[own]);
    ordering->wave.items[index]->events = events;
    return is_read;
}

static bool merge_or_decode(void *context, size_t job, struct task *task)
{
    return job ? decode_slice(context, job - 1, task) : merge(context);
}

static struct batch *take_batch(struct ordering *ordering)
{
    if (ordering->spare.count)
        return ordering->spare.items[--ordering->spare.count];
    struct batch *batch = arena_new(&ordering->arena, struct batch);
    return batch && vector_push(&ordering->batches, batch) ? batch : NULL;
}

static bool run_wave(struct ordering *ordering, unsigned threads, struct task *task)
{
    size_t size = ordering->slices.count - ordering->wave_start;
    if (size > (size_t)threads * SLICES_PER_THREAD)
        size = (size_t)threads * SLICES_PER_THREAD;
    for (ordering->wave.count = 0; ordering->wave.count < size;) {
        struct batch *batch = take_batch(ordering);
        if (!batch || !vector_push(&ordering->wave, batch))
            return false;
    }
    if (!parallel_run(task, threads, 1 + size, merge_or_decode, ordering))
        return false;
    ordering->wave_start += size;
    vector_each (batch, &ordering->wave)
        if (!add_runs(ordering, *batch))
            return false;
    return task_continues(task, "pairing waits", (double)ordering->wave_start / (double)ordering->slices.count);
}

bool wait_events_in_order(const struct wait_decoder *decoder, wait_consumer *consume, void *context, struct task *task)
{
    struct ordering ordering CLEANUP(ordering_free) = {decoder, consume, context};
    struct recording *recording = decoder->recording;
    if (!recording_timeline(recording, task) || !plan_slices(&ordering, task))
        return false;
    ordering.stacks = memory_zeroed(recording->threads, sizeof *ordering.stacks);
    if (!ordering.stacks)
        return false;
    while (ordering.wave_start < ordering.slices.count)
        if (!run_wave(&ordering, recording->threads, task))
            return false;
    return merge(&ordering) && task_ok(task);
}
