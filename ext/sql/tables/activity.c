// Samples counted by thread and by time.
#include "counts/activity.h"

#include "sql/tables/shared_columns.h"

LOCATOR(thread_sums, thread_count, &row->sums)
LOCATOR(thread_hottest, thread_count, row->hottest.place ? &row->hottest : NULL)
LOCATOR(time_sums, time_count, &row->sums)
LOCATOR(time_hottest, time_count, row->hottest.place ? &row->hottest : NULL)
LOCATOR(thread_time_sums, thread_time_count, &row->sums)

static const struct column who_columns[] = {
    MEMBER("pid", INTEGER, struct event_thread, pid, "the process"),
    MEMBER("tid", INTEGER, struct event_thread, tid, "the thread"),
    MEMBER("comm", TEXT, struct event_thread, comm, "its name"),
    {0},
};

static const struct column sum_columns[] = {
    MEMBER("samples", INTEGER, struct activity_sums, samples, "how many samples"),
    MEMBER("period", INTEGER, struct activity_sums, period, "the sum of their periods"),
    {0},
};

GETTER(hottest_function, dso, text, hottest_function->place->dso_name)
GETTER(hottest_function, symbol, text, hottest_function->place->symbol)

static const struct column hottest_columns[] = {
    COMPUTED("dso", TEXT, get_dso, "the binary of the function with the greatest period"),
    COMPUTED("symbol", TEXT, get_symbol, "that function"),
    MEMBER("symbol_period", INTEGER, struct hottest_function, period, "its period"),
    {0},
};

static const struct column thread_count_columns[] = {
    MEMBER("first_time", INTEGER, struct thread_count, first_time, "the time of the earliest sample"),
    MEMBER("last_time", INTEGER, struct thread_count, last_time, "that of the latest"),
    MEMBER("activity", TEXT, struct thread_count, activity,
           "a character for each bin of `time_counts`: `.` for no sample, else 1 to 9, where 9 is the most that any "
           "thread has"),
    {0},
};

const struct table thread_counts_table = {"thread_counts",
                                          "`samples` counted by event, thread and thread name.",
                                          {{event_column},
                                           {who_columns},
                                           {sum_columns, thread_sums},
                                           {thread_count_columns},
                                           {hottest_columns, thread_hottest}},
                                          .source = &thread_counts};

#define BIN_COLUMNS(type)                                                                                              \
    MEMBER("start_time", INTEGER, type, start_time, "the bin's first nanosecond; NULL for samples without a time"),    \
        MEMBER("end_time", INTEGER, type, end_time, "the first after it")

static union cell get_cpus(void *object, struct scan *scan)
{
    (void)scan;
    const struct time_count *count = object;
    if (!event_is_cpu_time(count->key.event) || count->key.bin == NO_BIN)
        return integer_cell(UNKNOWN);
    return (union cell){.real = (double)count->busy_period / (double)((uint64_t)count->end_time - count->start_time)};
}

static const struct column bin_columns[] = {
    BIN_COLUMNS(struct time_count),
    MEMBER("time_window", TEXT, struct time_count, window,
           "the same as the option `time` takes it, such as `+1.5,+2.0`"),
    {0},
};

static const struct column busy_columns[] = {
    MEMBER("busy_period", INTEGER, struct time_count, busy_period,
           "`period` without a clock's samples of idle CPUs, which the columns below leave out too"),
    COMPUTED("cpus", REAL, get_cpus, "for `cpu-clock` and `task-clock`, how many CPUs were busy on average"),
    MEMBER("pid", INTEGER, struct time_count, busiest.pid, "the process of the thread with the greatest period"),
    MEMBER("tid", INTEGER, struct time_count, busiest.tid, "that thread"),
    MEMBER("comm", TEXT, struct time_count, busiest.comm, "its name"),
    MEMBER("thread_period", INTEGER, struct time_count, busiest_period, "its period"),
    {0},
};

const struct table time_counts_table = {
    "time_counts",
    "`samples` counted by event and time, in up to 25 equal bins from the first selected sample to the last. Empty "
    "bins "
    "have rows too.",
    {{event_column}, {bin_columns}, {sum_columns, time_sums}, {busy_columns}, {hottest_columns, time_hottest}},
    .source = &time_counts};

static const struct column fine_bin_columns[] = {BIN_COLUMNS(struct thread_time_count), {0}};

const struct table thread_time_counts_table = {
    "thread_time_counts",
    "`samples` counted by event, thread, thread name and time, in tenths of the bins of `time_counts`.",
    {{event_column}, {who_columns}, {fine_bin_columns}, {sum_columns, thread_time_sums}},
    .source = &thread_time_counts};
