// Threads, and when they ran.
#include "sql/table.h"
#include "streams/sample_stream.h"

static bool build_threads(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct timeline *timeline = recording_timeline(recording, task);
    // The first is the idle thread, which only a recording of whole CPUs can meet.
    size_t skipped = timeline && timeline->threads.count && !recording_has_field(recording, PERF_SAMPLE_CPU);
    return timeline && (timeline->threads.count == skipped ||
                        rows_append(rows, timeline->threads.items + skipped, timeline->threads.count - skipped));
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
    const char *direction;
    int64_t preempted, other_pid, other_tid;
};

static bool open_switches(struct scan *scan)
{
    record_reader_open(&((struct switch_scan *)scan)->reader, &scan->recording->file->source, 0, UINT64_MAX,
                       scan->task);
    return (scan->row = scan);
}

static bool next_switch(struct scan *scan)
{
    struct switch_scan *row = scan->row;
    struct record record;
    do {
        if (!record_read(&row->reader, &record))
            return false;
    } while (!record_is_switch(&record));
    bool is_out = record.misc & PERF_RECORD_MISC_SWITCH_OUT, names_other = record.type == PERF_RECORD_SWITCH_CPU_WIDE;
    struct cursor fields = perf_file_cursor(scan->recording->file, record.body);
    row->origin = record_origin(scan->recording->file, &record);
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
    uint64_t moment = scan->recording->file->is_timed ? (uint64_t)row->origin.time : scan->position;
    return text_cell(resolver_open(&row->resolver, scan->recording, scan->task)
                         ? resolve_comm(&row->resolver, row->origin.tid, moment)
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
