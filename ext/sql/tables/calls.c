#include "sql/tables/shared_columns.h"
#include "streams/branch_stream.h"
#include "streams/trace_stream.h"
#include "trace/call_stacks.h"

struct call_scan {
    struct scan scan;
    struct sample_stream stream; // its sample is the current call's
    struct call_stacks stacks;
    size_t next_finished;
    bool has_read_all;
};

static struct call_scan *own(struct scan *scan)
{
    return (struct call_scan *)scan;
}

// A call may return in any later chunk, on any CPU, so only other threads can be skipped.
static bool open_calls(struct scan *scan)
{
    struct call_scan *calls = own(scan);
    sample_stream_open(&calls->stream, scan->recording, WHOLE_RECORDING, scan->task);
    calls->stream.trace_filter.tid = scan_wanted_integer(scan, "tid");
    calls->stacks.keeps_finished = true;
    trace_stream_follow_threads(&calls->stream);
    return task_ok(scan->task);
}

static bool next_finished_call(struct scan *scan)
{
    struct call_scan *calls = own(scan);
    while (calls->next_finished == calls->stacks.finished.count) {
        if (calls->has_read_all)
            return false;
        calls->next_finished = calls->stacks.finished.count = 0;
        const struct trace_step *step = sample_stream_next_step(&calls->stream);
        if (step) {
            call_stacks_begin_step(&calls->stacks, &calls->stream.traced->steps, step);
            call_stacks_end_step(&calls->stacks, &calls->stream.traced->steps, step);
        } else {
            calls->has_read_all = true;
            call_stacks_clear(&calls->stacks);
        }
    }
    struct traced_call *call = scan->row = &calls->stacks.finished.items[calls->next_finished++];
    sample_stream_show(&calls->stream, &call->context, call->cpu, call->id);
    scan->position = call->step_id;
    return task_ok(scan->task);
}

static bool next_call(struct scan *scan)
{
    while (next_finished_call(scan))
        if (sample_is_selected(&own(scan)->stream))
            return true;
    return false;
}

static void close_calls(struct scan *scan)
{
    sample_stream_close(&own(scan)->stream);
    call_stacks_free(&own(scan)->stacks);
}

static void *locate_stream(struct scan *scan)
{
    return &own(scan)->stream;
}

static void *locate_event(struct scan *scan)
{
    return &own(scan)->stream.sample.event;
}

static void *locate_from(struct scan *scan)
{
    return branch_end_place(&own(scan)->stream, ((struct traced_call *)scan->row)->from_ip);
}

static void *locate_to(struct scan *scan)
{
    return branch_end_place(&own(scan)->stream, ((struct traced_call *)scan->row)->to_ip);
}

static union cell get_kind(void *call, struct scan *scan)
{
    (void)scan;
    return text_cell(branch_kind_name(((struct traced_call *)call)->kind));
}

static union cell get_duration(void *object, struct scan *scan)
{
    const struct traced_call *call = object;
    bool is_known = scan->recording->timeline->trace->has_timestamps && call->context.time != UNKNOWN &&
                    call->return_time != UNKNOWN;
    return integer_cell(is_known ? call->return_time - call->context.time : UNKNOWN);
}

static union cell get_cycles(void *call, struct scan *scan)
{
    (void)scan;
    int64_t cycles = ((struct traced_call *)call)->work.cycles;
    return integer_cell(cycles ? cycles : UNKNOWN);
}

#define FIELD(name, member, description) MEMBER(name, INTEGER, struct traced_call, member, description)

static const struct column id_column[] = {FIELD("sample_id", id, "the calling instruction, in `samples`"), {0}};
static const struct column time_column[] = {FIELD("time", context.time, "of the call"), {0}};

static const struct column call_columns[] = {
    COMPUTED("kind", TEXT, get_kind, "call, syscall, int, hw int or async"),
    FIELD("depth", depth, "how many of the thread's traced calls are open, this one included"),
    FIELD("from_ip", from_ip, "the call's address at run time"),
    FIELD("to_ip", to_ip, "its target's"),
    {0},
};

static const struct column cost_columns[] = {
    FIELD("instructions", work.instructions,
          "the thread's traced instructions up to and with the return; NULL if that was not seen"),
    COMPUTED("duration", INTEGER, get_duration,
             "nanoseconds until the return, as exact as the trace's timestamps are frequent"),
    COMPUTED("cycles", INTEGER, get_cycles, "if the trace counts them"),
    FIELD("gaps", work.gaps, "how often the trace stopped meanwhile; what ran then is not counted"),
    {0},
};

const struct table calls_table = {
    "calls",
    "One row for each call, system call and exception in a trace, in the order in which they ended.",
    {{id_column},
     {event_column, locate_event},
     {time_column},
     {thread_columns, locate_stream},
     {call_columns},
     {place_columns, locate_from, "from_"},
     {place_columns, locate_to, "to_"},
     {cost_columns}},
    .scan_size = sizeof(struct call_scan),
    .open = open_calls,
    .next = next_call,
    .close = close_calls,
    .has_row_per_sample = true,
};
