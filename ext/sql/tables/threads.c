// Threads, and when they ran.
#include "sql/table.h"
#include "streams/sample_stream.h"

static bool lived_in_window(const struct selector *selector, const struct thread *thread)
{
    uint64_t start = thread->start_time == UNKNOWN ? 0 : thread->start_time;
    uint64_t end = thread->end_time == UNKNOWN ? INT64_MAX : thread->end_time;
    if (!selector || !selector->times.count)
        return true;
    vector_each (window, &selector->times)
        if (start <= window->last && end >= window->first)
            return true;
    return false;
}

// A thread is selected by any of the names that it had.
static void select_threads(const struct recording *recording, bool *is_selected)
{
    const struct timeline *timeline = recording->timeline;
    vector_each (history, &timeline->tids) {
        vector_each (epoch, &history->epochs) {
            const struct thread *thread = &timeline->threads.items[epoch->thread];
            if (selector_allows_thread(recording->selector, thread->pid, thread->tid, epoch->comm))
                is_selected[epoch->thread] = lived_in_window(recording->selector, thread);
        }
    }
}

static bool build_threads(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct timeline *timeline = recording_timeline(recording, task);
    bool *is_selected AUTO_FREE = timeline ? memory_zeroed(timeline->threads.count + 1, sizeof(bool)) : NULL;
    if (!is_selected)
        return false;
    select_threads(recording, is_selected);
    // The first is the idle thread, which only a recording of whole CPUs can meet.
    is_selected[0] &= recording_has_field(recording, PERF_SAMPLE_CPU);
    for (size_t i = 0; i < timeline->threads.count; i++)
        if (is_selected[i] && !rows_add(rows, timeline->threads.items[i]))
            return false;
    return true;
}

static const struct column thread_columns[] = {
    MEMBER("pid", INTEGER, struct thread, pid, "the process"),
    MEMBER("tid", INTEGER, struct thread, tid, "the thread"),
    MEMBER("comm", TEXT, struct thread, comm, "its last name"),
    MEMBER("parent_pid", INTEGER, struct thread, parent_pid, "the process that started it"),
    MEMBER("parent_tid", INTEGER, struct thread, parent_tid, "the thread that started it"),
    MEMBER("start_time", INTEGER, struct thread, start_time, "when it started, if that was during the recording"),
    MEMBER("end_time", INTEGER, struct thread, end_time, "when it ended, if that was during the recording"),
    {0},
};

const struct table threads_table = {"threads",
                                    "One row for each thread. A tid that was reused has several.",
                                    {{thread_columns}},
                                    .source = &(const struct row_source){sizeof(struct thread), build_threads}};

struct switch_scan {
    struct scan scan;
    struct record_reader reader;
    struct resolver resolver;
    struct record_origin origin;
    uint64_t moment;
    const char *direction;
    int64_t preempted, other_pid, other_tid;
};

static bool open_switches(struct scan *scan)
{
    struct switch_scan *row = (struct switch_scan *)scan;
    scan->row = row;
    record_reader_open(&row->reader, &scan->recording->file->source, 0, UINT64_MAX, scan->task);
    return !scan->recording->selection->is_set || resolver_open(&row->resolver, scan->recording, scan->task);
}

static bool read_selected_switch(struct switch_scan *row, struct record *record)
{
    const struct recording *recording = row->scan.recording;
    while (record_read(&row->reader, record)) {
        if (!record_is_switch(record))
            continue;
        row->origin = record_origin(recording->file, record);
        row->moment = recording->file->is_timed ? (uint64_t)row->origin.time : record->position;
        struct occasion occasion = {row->origin.pid, row->origin.tid, row->origin.cpu, row->origin.time, row->moment};
        if (selector_allows(recording->selector, NULL, &occasion, &row->resolver))
            return true;
    }
    return false;
}

static bool next_switch(struct scan *scan)
{
    struct switch_scan *row = scan->row;
    struct record record;
    if (!read_selected_switch(row, &record))
        return false;
    bool is_out = record.misc & PERF_RECORD_MISC_SWITCH_OUT, names_other = record.type == PERF_RECORD_SWITCH_CPU_WIDE;
    struct cursor fields = perf_file_cursor(scan->recording->file, record.body);
    row->direction = is_out ? "out" : "in";
    row->preempted = is_out ? (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 : UNKNOWN;
    row->other_pid = names_other ? (int32_t)cursor_u32(&fields) : UNKNOWN;
    row->other_tid = names_other ? (int32_t)cursor_u32(&fields) : UNKNOWN;
    scan->position = record.position;
    return true;
}

static void close_switches(struct scan *scan)
{
    record_reader_close(&((struct switch_scan *)scan)->reader);
}

static union cell get_comm(void *object, struct scan *scan)
{
    struct switch_scan *row = object;
    return text_cell(resolver_open(&row->resolver, scan->recording, scan->task)
                         ? resolve_comm(&row->resolver, row->origin.tid, row->moment)
                         : NULL);
}

static const struct column switch_columns[] = {
    MEMBER("time", INTEGER, struct switch_scan, origin.time, "nanoseconds, on the recording's clock"),
    MEMBER("cpu", INTEGER, struct switch_scan, origin.cpu, "the CPU"),
    MEMBER("pid", INTEGER, struct switch_scan, origin.pid, "the process"),
    MEMBER("tid", INTEGER, struct switch_scan, origin.tid, "the thread"),
    COMPUTED("comm", TEXT, get_comm, "its name at that time"),
    MEMBER("direction", TEXT, struct switch_scan, direction, "`in` when it starts to run, `out` when it stops"),
    MEMBER("preempted", INTEGER, struct switch_scan, preempted, "1 if it stopped though it could still run"),
    MEMBER("other_pid", INTEGER, struct switch_scan, other_pid,
           "the process that ran before or after, in a system-wide recording"),
    MEMBER("other_tid", INTEGER, struct switch_scan, other_tid, "its thread"),
    {0},
};

const struct table switches_table = {
    "switches",
    "Context switches, from `perf record --switch-events`.",
    {{switch_columns}},
    .scan_size = sizeof(struct switch_scan),
    .open = open_switches,
    .next = next_switch,
    .close = close_switches,
    .has_row_per_sample = true,
};
