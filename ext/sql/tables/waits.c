// Waits: off the CPU, for a CPU, and for locks.
#include "counts/lock_counts.h"
#include "counts/off_cpu_totals.h"
#include "counts/stack_counts.h"
#include "sql/tables/shared_columns.h"

static bool has_longest(const struct wait_sums *sums)
{
    return sums->waits && !sums->has_totals;
}

GETTER(wait_sums, waits, integer, wait_sums->has_totals ? UNKNOWN : (int64_t)wait_sums->waits)
GETTER(wait_sums, max_wait, integer, has_longest(wait_sums) ? (int64_t)wait_sums->max_wait : UNKNOWN)
GETTER(wait_sums, max_start, integer, has_longest(wait_sums) ? (int64_t)wait_sums->max_start : UNKNOWN)

static const struct column sum_columns[] = {
    COMPUTED("waits", INTEGER, get_waits, "how many waits were measured"),
    MEMBER("wait_time", INTEGER, struct wait_sums, wait_time, "their nanoseconds"),
    COMPUTED("max_wait", INTEGER, get_max_wait, "the nanoseconds of the longest"),
    COMPUTED("max_wait_start", INTEGER, get_max_start, "the time at which it began"),
    MEMBER("unmeasured", INTEGER, struct wait_sums, unmeasured, "further waits, whose length is not known"),
    {0},
};

static const struct column thread_name_columns[] = {
    MEMBER("pid", INTEGER, struct thread_name, pid, "the process"),
    MEMBER("tid", INTEGER, struct thread_name, tid, "the thread"),
    MEMBER("comm", TEXT, struct thread_name, comm, "its name"),
    MEMBER("start_time", INTEGER, struct thread_name, start_time, "as in `threads`; it tells apart the uses of a tid"),
    {0},
};

GETTER(stack, stack_id, integer, stack->id)

static union cell get_folded(void *stack, struct scan *scan)
{
    stack_fold(stack, scan_new_text(scan), scan->task);
    return text_cell(text_string(&scan->text));
}

static const struct column stack_columns[] = {
    COMPUTED("stack_id", INTEGER, get_stack_id, "where the wait began, in `frames`"),
    COMPUTED("folded", TEXT, get_folded, "that stack as `main;f;g`"),
    {0},
};

LOCATOR(off_cpu_thread, off_cpu_count, &row->key.thread)
LOCATOR(off_cpu_stack, off_cpu_count, row->key.stack)
LOCATOR(off_cpu_sums, off_cpu_count, &row->sums)
LOCATOR(latency_thread, latency_count, &row->thread)
LOCATOR(latency_sums, latency_count, &row->sums)
LOCATOR(lock_stack, lock_count, row->key.stack)
LOCATOR(lock_sums, lock_count, &row->sums)

static union cell get_blocking_caller(void *row, struct scan *scan)
{
    const struct stack *stack = ((const struct off_cpu_count *)row)->key.stack;
    return text_cell(stack ? blocking_caller(stack, scan->task) : NULL);
}

static const struct column off_cpu_columns[] = {
    MEMBER("state", TEXT, struct off_cpu_count, key.state,
           "R if it was preempted; else, from `sched_switch`, S for sleeping, D for uninterruptible, I for idle"),
    COMPUTED("caller", TEXT, get_blocking_caller,
             "the innermost function outside the kernel and the C library; in a kernel thread, outside the scheduler"),
    {0},
};

static const struct column waker_columns[] = {
    MEMBER("waker_tid", INTEGER, struct off_cpu_count, key.waker_tid, "the thread that woke it"),
    MEMBER("waker", TEXT, struct off_cpu_count, key.waker, "that thread's name, or `[interrupt]`"),
    {0},
};

const struct table off_cpu_counts_table = {
    "off_cpu_counts",
    "Waits from when a thread stops until it runs again, counted by thread, state, stack and waker.",
    {{thread_name_columns, off_cpu_thread},
     {off_cpu_columns},
     {waker_columns},
     {sum_columns, off_cpu_sums},
     {stack_columns, off_cpu_stack}},
    .source = &off_cpu_counts};

LOCATOR(total_thread, off_cpu_total, &row->key.thread)
LOCATOR(total_longest, off_cpu_total, row->longest)
LOCATOR(total_stack, off_cpu_total, row->longest->key.stack)
LOCATOR(total_sums, off_cpu_total, &row->sums)

static const struct column rank_column[] = {MEMBER("rank", INTEGER, struct off_cpu_total, rank,
                                                   "1 for the most time, and so on; idle kernel threads come last"),
                                            {0}};

static const struct column main_waker_columns[] = {
    MEMBER("waker_tid", INTEGER, struct off_cpu_total, waker_tid, "the thread that ended the most of the time"),
    MEMBER("waker", TEXT, struct off_cpu_total, waker, "that thread's name, or `[interrupt]`"),
    MEMBER("waker_time", INTEGER, struct off_cpu_total, waker_time, "the nanoseconds that it ended"),
    {0},
};

static const struct column total_stack_column[] = {
    COMPUTED("stack_id", INTEGER, get_stack_id, "one of the stacks, in `frames`"), {0}};
static const struct column total_folded_column[] = {
    MEMBER("folded", TEXT, struct off_cpu_total, key.folded, "their functions, as `main;f;g`"), {0}};

const struct table off_cpu_totals_table = {
    "off_cpu_totals",
    "`off_cpu_counts` summed over the wakers, and over the stacks that have the same functions.",
    {{rank_column},
     {thread_name_columns, total_thread},
     {off_cpu_columns, total_longest},
     {main_waker_columns},
     {sum_columns, total_sums},
     {total_stack_column, total_stack},
     {total_folded_column}},
    .source = &off_cpu_totals,
    .sorted_by = "rank"};

const struct table latency_counts_table = {
    "latency_counts",
    "Waits for a CPU, from when a thread is woken or preempted until it runs, counted by thread.",
    {{thread_name_columns, latency_thread}, {sum_columns, latency_sums}},
    .source = &latency_counts};

static const struct column lock_columns[] = {
    MEMBER("owner", TEXT, struct lock_count, owner, "the member or global variable that the lock is"),
    MEMBER("owner_reason", TEXT, struct lock_count, owner_reason, "why `owner` is NULL"),
    MEMBER("kind", TEXT, struct lock_count, key.kind, "such as spinlock, mutex, rwsem:W or futex"),
    MEMBER("caller", TEXT, struct lock_count, caller, "the function that wanted the lock"),
    MEMBER("lock_address", INTEGER, struct lock_count, key.address, "the lock's address at run time"),
    MEMBER("pid", INTEGER, struct lock_count, key.pid, "the process, for a futex"),
    {0},
};

const struct table lock_counts_table = {"lock_counts",
                                        "Waits for the kernel's locks and for futexes, counted by lock and stack.",
                                        {{lock_columns}, {sum_columns, lock_sums}, {stack_columns, lock_stack}},
                                        .source = &lock_counts};
