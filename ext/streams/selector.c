#include "streams/selector.h"

#include "streams/time_span.h"
#include "streams/trace_stream.h"

bool selector_allows_cpu(const struct selector *selector, int64_t cpu)
{
    return !selector || intervals_allow(&selector->selection->cpus, cpu);
}

static bool allows_ids(const struct selection *selection, int64_t pid, int64_t tid)
{
    return intervals_allow(&selection->pids, pid) && intervals_allow(&selection->tids, tid);
}

static bool allows_comm(const struct selector *selector, const char *comm)
{
    return !selector->selection->values[SELECT_COMM] || pointer_map_get(&selector->comms, (uintptr_t)comm);
}

bool selector_allows_thread(const struct selector *selector, int64_t pid, int64_t tid, const char *comm)
{
    return !selector || (allows_ids(selector->selection, pid, tid) && allows_comm(selector, comm));
}

bool selector_allows(const struct selector *selector, const struct event *event, const struct occasion *occasion,
                     struct resolver *resolver)
{
    if (!selector)
        return true;
    if (event && selector->events && !selector->events[event->index])
        return false;
    if (!intervals_allow(&selector->times, occasion->time) || !selector_allows_cpu(selector, occasion->cpu) ||
        !allows_ids(selector->selection, occasion->pid, occasion->tid))
        return false;
    return !selector->selection->values[SELECT_COMM] ||
           allows_comm(selector, resolve_comm(resolver, occasion->tid, occasion->moment));
}

bool selector_clip(const struct selector *selector, uint64_t start, uint64_t end, struct time_part *part)
{
    *part = (struct time_part){start, end - start};
    if (!selector || !selector->times.count)
        return true;
    if (start == end)
        return intervals_allow(&selector->times, (int64_t)start);
    part->length = 0;
    vector_each (window, &selector->times) {
        uint64_t first = start > window->first ? start : window->first;
        uint64_t last = end < window->last ? end : window->last;
        if (first >= last)
            continue;
        if (!part->length)
            part->start = first;
        part->length += last - first;
    }
    return part->length;
}

static bool refuse(const struct recording *recording, enum selection_key key, const char *cause, struct task *task)
{
    return task_fail(task, "%s: cannot filter by %s=%.200s: %s", recording->file->path, selection_key_name(key),
                     recording->selection->values[key], cause);
}

static bool check_fields(struct recording *recording, struct task *task)
{
    static const char no_threads[] = "its samples do not say which thread they are of; record it with `perf record`";
    static const struct {
        enum selection_key key;
        uint64_t field;
        const char *cause;
    } needs[] = {
        {SELECT_TIME, PERF_SAMPLE_TIME, "its samples have no times; record with -T"},
        {SELECT_CPU, PERF_SAMPLE_CPU, "its samples do not say which CPU they are from; record with --sample-cpu or -a"},
        {SELECT_PID, PERF_SAMPLE_TID, no_threads},
        {SELECT_TID, PERF_SAMPLE_TID, no_threads},
        {SELECT_COMM, PERF_SAMPLE_TID, no_threads},
    };
    // What a trace knows, its events do not tell.
    if (recording_trace(recording, TRACE_OF_ANYTHING, task))
        return true;
    for (size_t i = 0; i < LENGTH(needs); i++)
        if (recording->selection->values[needs[i].key] && !recording_has_field(recording, needs[i].field))
            return refuse(recording, needs[i].key, needs[i].cause, task);
    return true;
}

// The length of `name` if it is the first item of a list, and else 0.
static size_t leads_list(const char *list, const char *name)
{
    size_t size = strlen(name);
    return starts_with(list, name) && (!list[size] || list[size] == ',') ? size : 0;
}

// Selects what the first item of a list names, and returns its length, or 0. A name may have commas of its own, as
// `cpu/event=0x3c,umask=1/` has. One that no event has in full stands for all that have it without PMU and modifiers.
static size_t select_named_events(struct selector *selector, const struct perf_file *file, const char *list)
{
    vector_each (event, &file->events) {
        if (leads_list(list, (*event)->name)) {
            selector->events[(*event)->index] = true;
            return strlen((*event)->name);
        }
    }
    size_t size = 0;
    vector_each (event, &file->events) {
        if (leads_list(list, (*event)->plain_name)) {
            selector->events[(*event)->index] = true;
            size = strlen((*event)->plain_name);
        }
    }
    return size;
}

static bool select_events(struct selector *selector, struct recording *recording, struct task *task)
{
    const struct perf_file *file = recording->file;
    const char *list = recording->selection->values[SELECT_EVENT];
    if (!list)
        return true;
    selector->events = arena_allocate(&recording->pool.arena, file->events.count * sizeof *selector->events);
    if (!selector->events)
        return false;
    for (;;) {
        list += strspn(list, ", ");
        if (!*list)
            return true;
        size_t size = select_named_events(selector, file, list);
        if (!size)
            break;
        list += size;
    }
    LOCAL_TEXT(cause);
    text_format(&cause, "it has no event named '%.*s'; it has ", (int)strcspn(list, ","), list);
    vector_each (event, &file->events)
        text_format(&cause, "%s%s", (*event)->index ? ", " : "", (*event)->name);
    return refuse(recording, SELECT_EVENT, text_string(&cause), task);
}

static bool select_comm(struct selector *selector, struct recording *recording, const char *name, size_t size)
{
    const char *comm = pool_printable_within(&recording->dsos.pool, name, size);
    return comm && pointer_map_set(&selector->comms, (uintptr_t)comm, comm);
}

static bool select_comms(struct selector *selector, struct recording *recording)
{
    const char *list = recording->selection->values[SELECT_COMM];
    if (!list)
        return true;
    for (const char *name = list; *name; name += strspn(name, ",")) {
        size_t size = strcspn(name, ",");
        if (!select_comm(selector, recording, name, size))
            return false;
        name += size;
    }
    // It may also be one name with a comma in it.
    return select_comm(selector, recording, list, strlen(list));
}

static uint64_t time_at_share(struct interval span, uint64_t share)
{
    return span.first + (uint64_t)(((__uint128_t)(span.last - span.first) * share + WHOLE_SHARE / 2) / WHOLE_SHARE);
}

static uint64_t time_since_start(struct interval span, uint64_t offset)
{
    return offset > INT64_MAX - span.first ? INT64_MAX : span.first + offset;
}

// A window at either end of the samples also takes what lies beyond them, such as a switch or the start of a wait.
static struct interval window_on_clock(struct interval span, struct interval window, enum time_scale scale)
{
    struct interval times;
    if (scale == TIME_SINCE_START) {
        times = (struct interval){time_since_start(span, window.first), time_since_start(span, window.last)};
    } else {
        times = (struct interval){time_at_share(span, window.first), time_at_share(span, window.last)};
        // As in perf, neighbouring shares have no nanosecond in common.
        if (times.last > times.first && times.last < span.last)
            times.last--;
        if (window.last == WHOLE_SHARE)
            times.last = INT64_MAX;
    }
    if (!window.first)
        times.first = 0;
    return times;
}

static bool select_times(struct selector *selector, struct recording *recording, struct task *task)
{
    const struct selection *selection = recording->selection;
    selector->times = selection->times;
    if (selection->time_scale == TIME_ON_CLOCK)
        return true;
    const struct interval *span = recording_time_span(recording, task);
    if (!span)
        return refuse(recording, SELECT_TIME, "it has no sample with a time to count from; record with -T", task);
    struct interval *windows = arena_allocate(&recording->pool.arena, selection->times.count * sizeof *windows);
    if (!windows)
        return false;
    for (size_t i = 0; i < selection->times.count; i++)
        windows[i] = window_on_clock(*span, selection->times.items[i], selection->time_scale);
    selector->times.items = windows;
    return true;
}

static bool may_hold_selected(const struct selector *selector, struct sample_times times)
{
    vector_each (window, &selector->times)
        if (times.latest >= (int64_t)window->first && times.earliest <= window->last)
            return true;
    return false;
}

// A file is roughly in the order of time, so most of it need not be read for a short window.
static bool narrow_positions(struct selector *selector, struct recording *recording, struct task *task)
{
    selector->stop_position = UINT64_MAX;
    if (!selector->times.count || !samples_are_independent(recording))
        return true;
    const struct rows *slices = recording_rows(recording, &timed_slices, task);
    if (!slices)
        return false;
    selector->stop_position = 0;
    rows_each (const struct timed_slice, timed, slices) {
        if (!may_hold_selected(selector, timed->samples))
            continue;
        if (!selector->stop_position)
            selector->first_position = timed->slice.first;
        selector->stop_position = timed->slice.stop;
    }
    return true;
}

static bool has_sample(struct recording *recording, bool is_filtered, struct task *task)
{
    struct sample_stream stream CLEANUP(sample_stream_close);
    if (is_filtered)
        sample_stream_open(&stream, recording, WHOLE_RECORDING, task);
    else
        sample_stream_open_unfiltered(&stream, recording, WHOLE_RECORDING, task);
    stream.has_instruction_samples = true;
    return sample_stream_next(&stream);
}

bool selector_prepare(struct recording *recording, struct task *task)
{
    // An ELF file has no events, and so nothing to filter.
    if (!recording->selection->is_set || !recording->file->events.count)
        return true;
    struct selector *selector = arena_new(&recording->pool.arena, struct selector);
    if (!selector)
        return false;
    selector->selection = recording->selection;
    recording->selector = selector;
    if (!check_fields(recording, task) || !select_events(selector, recording, task) ||
        !select_comms(selector, recording) || !select_times(selector, recording, task) ||
        !narrow_positions(selector, recording, task))
        return false;
    selector->selects_no_sample = !has_sample(recording, true, task) && has_sample(recording, false, task);
    return task_ok(task);
}

void selector_free(struct selector *selector)
{
    if (selector)
        map_free(&selector->comms);
}
