#include "sql/tables/shared_columns.h"
#include "streams/branch_stream.h"
#include "streams/write_stream.h"

struct write_scan {
    struct scan scan;
    struct write_stream stream;
};

static struct write_stream *own(struct scan *scan)
{
    return &((struct write_scan *)scan)->stream;
}

static bool open_writes(struct scan *scan)
{
    write_stream_open(own(scan), scan->recording, scan->task);
    scan->row = &own(scan)->write;
    scan->position = 0;
    return task_ok(scan->task);
}

static bool next_write(struct scan *scan)
{
    scan->position++;
    return write_stream_next(own(scan));
}

static void close_writes(struct scan *scan)
{
    write_stream_close(own(scan));
}

static void *locate_stream(struct scan *scan)
{
    return &own(scan)->samples;
}

static void *locate_event(struct scan *scan)
{
    return &own(scan)->samples.sample.event;
}

static void *locate_place(struct scan *scan)
{
    return branch_end_place(&own(scan)->samples, own(scan)->write.ip);
}

#define FIELD(name, member, description) MEMBER(name, INTEGER, struct trace_write, member, description)

static const struct column id_column[] = {FIELD("sample_id", id, "the instruction, in `samples`"), {0}};
static const struct column time_column[] = {FIELD("time", context.time, "nanoseconds, on the recording's clock"), {0}};

static const struct column write_columns[] = {
    FIELD("value", value, "what was written"),
    FIELD("size", size, "4 or 8 bytes"),
    FIELD("ip", ip, "the instruction's address at run time; without branches or code, it takes `fup_on_ptw`"),
    {0},
};

const struct table ptwrites_table = {
    "ptwrites",
    "One row for each value that a program wrote into an Intel PT trace, with `ptwrite` or perf's emulation of it.",
    {{id_column},
     {event_column, locate_event},
     {time_column},
     {thread_columns, locate_stream},
     {write_columns},
     {place_columns, locate_place}},
    .scan_size = sizeof(struct write_scan),
    .open = open_writes,
    .next = next_write,
    .close = close_writes,
    .has_row_per_sample = true,
};
