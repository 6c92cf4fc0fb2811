#include "counts/off_cpu_totals.h"

#include "counts/stack_counts.h"
#include "symbols/preparation.h"

struct waker_share {
    struct waker_share_key {
        size_t total; // its index
        const char *waker;
        int64_t waker_tid;
    } key;
    int64_t time;
};
ASSERT_KEY(struct waker_share_key, total, waker, waker_tid);

struct totalling {
    struct recording *recording;
    struct task *task;
    pointer_map folded; // by the stack's address
    struct text room;
    MAP(struct off_cpu_total) totals;
    MAP(struct waker_share) shares;
};

static void totalling_free(struct totalling *totalling)
{
    map_free(&totalling->folded);
    vector_free(&totalling->room);
    map_free(&totalling->totals);
    map_free(&totalling->shares);
}

// Names the functions of all the stacks at once, on several threads.
static bool prepare_names(struct recording *recording, const struct rows *counts, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads, .needs = needs_of_frame_names(recording)};
    rows_each (const struct off_cpu_count, count, counts) {
        const struct stack *stack = count->key.stack;
        for (size_t depth = 0; stack && depth < stack->depth; depth++)
            preparation_add_once(&preparation, stack->frames[depth].place, task);
    }
    return preparation_run(&preparation, task);
}

// Equal texts are one pointer.
static const char *folded_stack(struct totalling *totalling, const struct stack *stack)
{
    const char *folded = pointer_map_get(&totalling->folded, (uintptr_t)stack);
    if (folded || !stack)
        return folded;
    if (totalling->room.count)
        text_truncate(&totalling->room, 0);
    stack_fold(stack, &totalling->room, totalling->task);
    folded = pool_intern(&totalling->recording->pool, text_string(&totalling->room), totalling->room.count);
    pointer_map_set(&totalling->folded, (uintptr_t)stack, folded);
    return folded;
}

static bool add_count(struct totalling *totalling, const struct off_cpu_count *count)
{
    struct off_cpu_total_key key = {count->key.thread, count->key.state, folded_stack(totalling, count->key.stack)};
    struct off_cpu_total *total = map_put(&totalling->totals, &key);
    if (!total)
        return false;
    if (!total->longest)
        *total = (struct off_cpu_total){key, .longest = count, .waker_tid = UNKNOWN, .waker_time = UNKNOWN};
    else if (count->sums.wait_time > total->longest->sums.wait_time)
        total->longest = count;
    wait_sums_add(&total->sums, &count->sums);
    if (!count->key.waker && count->key.waker_tid == UNKNOWN)
        return true;

    struct waker_share_key waker = {total - totalling->totals.items, count->key.waker, count->key.waker_tid};
    struct waker_share *share = map_put(&totalling->shares, &waker);
    if (!share)
        return false;
    share->time = (int64_t)(share->time + count->sums.wait_time);
    if (total->waker_time == UNKNOWN || share->time > total->waker_time) {
        total->waker = waker.waker;
        total->waker_tid = waker.waker_tid;
        total->waker_time = share->time;
    }
    return true;
}

static int compare_texts(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : COMPARE(a != NULL, b != NULL);
}

// The longest first, except that idle kernel threads come last.
static int compare_totals(const void *a, const void *b)
{
    const struct off_cpu_total *first = a, *second = b;
    int order = COMPARE(same_text(first->key.state, "I"), same_text(second->key.state, "I"));
    if (!order)
        order = COMPARE(second->sums.wait_time, first->sums.wait_time);
    if (!order)
        order = COMPARE(first->key.thread.tid, second->key.thread.tid);
    if (!order)
        order = COMPARE(first->key.thread.start_time, second->key.thread.start_time);
    if (!order)
        order = compare_texts(first->key.thread.comm, second->key.thread.comm);
    if (!order)
        order = compare_texts(first->key.state, second->key.state);
    return order ? order : compare_texts(first->key.folded, second->key.folded);
}

static bool build_off_cpu_totals(struct recording *recording, struct rows *rows, struct task *task)
{
    struct totalling totalling CLEANUP(totalling_free) = {recording, task};
    const struct rows *counts = recording_rows(recording, &off_cpu_counts, task);
    if (!counts || !prepare_names(recording, counts, task))
        return false;
    rows_each (const struct off_cpu_count, count, counts)
        if (!add_count(&totalling, count) || !task_continues(task, "naming stacks", -1))
            return false;
    vector_sort(&totalling.totals, compare_totals);
    for (size_t i = 0; i < totalling.totals.count; i++)
        totalling.totals.items[i].rank = (int64_t)i + 1;
    return rows_append(rows, totalling.totals.items, totalling.totals.count);
}

const struct row_source off_cpu_totals = {sizeof(struct off_cpu_total), build_off_cpu_totals};
