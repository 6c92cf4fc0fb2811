#include "counts/activity.h"

#include <inttypes.h>

// The samples of one thread in one bin.
struct thread_bin {
    struct thread_bin_key {
        struct event_thread thread;
        int64_t bin;
    } key;
    struct activity_sums sums;
};
ASSERT_KEY(struct thread_bin_key, thread, bin);

struct activity {
    struct recording *recording;
    const struct rows *entries;
    struct time_grid grid;
    MAP(struct thread_bin) thread_bins;
    MAP(struct thread_count) threads;
    MAP(struct time_count) times;
};

static void activity_free(struct activity *activity)
{
    map_free(&activity->thread_bins);
    map_free(&activity->threads);
    map_free(&activity->times);
}

static bool activity_open(struct activity *activity, struct recording *recording, struct task *task)
{
    *activity = (struct activity){recording, recording_rows(recording, &activity_entries, task)};
    return activity->entries && recording_time_grid(recording, &activity->grid, task);
}

static bool sum_thread_bins(struct activity *activity)
{
    rows_each (const struct activity_entry, entry, activity->entries) {
        if (entry->key.facet != BY_THREAD_AND_FINE_BIN)
            continue;
        struct thread_bin_key key = {entry->key.thread, bin_of_fine_bin(entry->key.bin)};
        struct thread_bin *bin = map_put(&activity->thread_bins, &key);
        if (!bin)
            return false;
        activity_sums_add(&bin->sums, entry->sums);
    }
    return true;
}

static void offer_function(struct hottest_function *hottest, const struct activity_entry *entry)
{
    if (!hottest->place || entry->sums.period > hottest->period)
        *hottest = (struct hottest_function){entry->key.function, entry->sums.period};
}

static void add_to_thread(struct thread_count *thread, const struct activity_entry *entry)
{
    if (!thread->sums.samples)
        thread->first_time = thread->last_time = UNKNOWN;
    activity_sums_add(&thread->sums, entry->sums);
    if (entry->key.bin == NO_BIN)
        return;
    if (thread->first_time == UNKNOWN || entry->first_time < thread->first_time)
        thread->first_time = entry->first_time;
    if (thread->last_time == UNKNOWN || entry->last_time > thread->last_time)
        thread->last_time = entry->last_time;
}

// 9 is the most that any thread of the event has in a bin, and 1 is anything at all.
static char activity_digit(uint64_t period, uint64_t most)
{
    if (period >= most)
        return '9';
    int digit = (int)(9.0 * (double)period / (double)most + 0.5);
    return (char)('0' + (digit ? digit : 1));
}

static bool draw_activity(struct activity *activity)
{
    size_t bins = activity->grid.count;
    uint64_t *most AUTO_FREE = memory_zeroed(activity->recording->file->events.count + 1, sizeof *most);
    if (!most || !sum_thread_bins(activity))
        return false;
    vector_each (bin, &activity->thread_bins) {
        uint64_t *of_event = &most[bin->key.thread.event->index];
        if (bin->key.bin != NO_BIN && !thread_is_idle(&bin->key.thread) && bin->sums.period > *of_event)
            *of_event = bin->sums.period;
    }
    vector_each (bin, &activity->thread_bins) {
        if (bin->key.bin == NO_BIN)
            continue;
        struct thread_count *thread = map_get(&activity->threads, &bin->key.thread);
        if (!thread->activity) {
            thread->activity = arena_allocate(&activity->recording->pool.arena, bins + 1);
            if (!thread->activity)
                return false;
            memset(thread->activity, '.', bins);
        }
        thread->activity[bin->key.bin] = activity_digit(bin->sums.period, most[thread->key.event->index]);
    }
    return true;
}

static bool build_thread_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct activity activity CLEANUP(activity_free);
    if (!activity_open(&activity, recording, task))
        return false;
    rows_each (const struct activity_entry, entry, activity.entries) {
        if (entry->key.facet == BY_BIN_AND_FUNCTION)
            continue;
        struct thread_count *thread = map_put(&activity.threads, &entry->key.thread);
        if (!thread)
            return false;
        if (entry->key.facet == BY_THREAD_AND_FUNCTION)
            offer_function(&thread->hottest, entry);
        else
            add_to_thread(thread, entry);
    }
    return draw_activity(&activity) && rows_append(rows, activity.threads.items, activity.threads.count);
}

// With as many decimals as the grid needs, so that a column of them lines up.
static void add_seconds(struct text *text, uint64_t nanoseconds, uint64_t width)
{
    enum { SECOND = 1000000000 };
    uint64_t unit = 1;
    int decimals = 9;
    for (; decimals && width % (unit * 10) == 0; decimals--)
        unit *= 10;
    text_format(text, "+%" PRIu64, nanoseconds / SECOND);
    if (decimals)
        text_format(text, ".%0*" PRIu64, decimals, nanoseconds % SECOND / unit);
}

static struct time_count *add_time_count(struct activity *activity, const struct event *event, int64_t bin)
{
    const struct time_grid *grid = &activity->grid;
    struct time_count *count = map_put(&activity->times, &((struct time_count_key){event, bin}));
    if (!count)
        return NULL;
    *count = (struct time_count){count->key, UNKNOWN, UNKNOWN, .busiest = {.pid = UNKNOWN, .tid = UNKNOWN}};
    if (bin == NO_BIN)
        return count;
    uint64_t start = grid->start + bin * grid->width, end = start + grid->width;
    LOCAL_TEXT(window);
    add_seconds(&window, start - grid->origin, grid->width);
    text_add(&window, ",");
    add_seconds(&window, end - grid->origin, grid->width);
    count->start_time = (int64_t)start;
    count->end_time = (int64_t)end;
    count->window = pool_intern(&activity->recording->pool, text_string(&window), window.count);
    return count;
}

// An event that has any bin has them all, so that its pauses show.
static struct time_count *time_count_of(struct activity *activity, const struct event *event, int64_t bin)
{
    struct time_count_key key = {event, bin};
    struct time_count *count = map_get(&activity->times, &key);
    if (count)
        return count;
    if (bin == NO_BIN)
        return add_time_count(activity, event, NO_BIN);
    for (size_t each = 0; each < activity->grid.count; each++)
        if (!add_time_count(activity, event, (int64_t)each))
            return NULL;
    return map_get(&activity->times, &key);
}

static void add_to_time(struct time_count *count, const struct thread_bin *bin)
{
    activity_sums_add(&count->sums, bin->sums);
    if (thread_is_idle(&bin->key.thread))
        return;
    count->busy_period += bin->sums.period;
    if (!count->busiest.event || bin->sums.period > count->busiest_period) {
        count->busiest = bin->key.thread;
        count->busiest_period = bin->sums.period;
    }
}

static bool build_time_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct activity activity CLEANUP(activity_free);
    if (!activity_open(&activity, recording, task) || !sum_thread_bins(&activity))
        return false;
    vector_each (bin, &activity.thread_bins) {
        struct time_count *count = time_count_of(&activity, bin->key.thread.event, bin->key.bin);
        if (!count)
            return false;
        add_to_time(count, bin);
    }
    rows_each (const struct activity_entry, entry, activity.entries)
        if (entry->key.facet == BY_BIN_AND_FUNCTION)
            offer_function(&time_count_of(&activity, entry->key.thread.event, entry->key.bin)->hottest, entry);
    return rows_append(rows, activity.times.items, activity.times.count);
}

static bool build_thread_time_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct activity activity CLEANUP(activity_free);
    if (!activity_open(&activity, recording, task))
        return false;
    uint64_t width = activity.grid.width / FINE_BINS_PER_BIN;
    rows_each (const struct activity_entry, entry, activity.entries) {
        if (entry->key.facet != BY_THREAD_AND_FINE_BIN)
            continue;
        struct thread_time_count count = {entry->key.thread, UNKNOWN, UNKNOWN, entry->sums};
        if (entry->key.bin != NO_BIN) {
            uint64_t start = activity.grid.start + entry->key.bin * width;
            count.start_time = (int64_t)start;
            count.end_time = (int64_t)(start + width);
        }
        if (!rows_add(rows, count))
            return false;
    }
    return true;
}

const struct row_source thread_counts = {sizeof(struct thread_count), build_thread_counts};
const struct row_source time_counts = {sizeof(struct time_count), build_time_counts};
const struct row_source thread_time_counts = {sizeof(struct thread_time_count), build_thread_time_counts};
