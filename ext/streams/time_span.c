#include "streams/time_span.h"

#include "base/parallel.h"
#include "streams/trace_stream.h"

struct slice_timing {
    struct perf_file *file;
    VECTOR(struct timed_slice *) unknown;
};

static void slice_timing_free(struct slice_timing *timing)
{
    vector_free(&timing->unknown);
}

static bool read_times(void *context, size_t index, struct task *task)
{
    const struct slice_timing *timing = context;
    struct timed_slice timed = *timing->unknown.items[index];
    struct record_reader reader CLEANUP(record_reader_close);
    record_reader_open(&reader, &timing->file->source, timed.slice.first, timed.slice.stop, task);
    for (struct record record; record_read(&reader, &record);) {
        uint64_t time = record_time(timing->file, &record);
        if (time < timed.earliest)
            timed.earliest = time;
        if (record.type == PERF_RECORD_SAMPLE)
            sample_times_add(&timed.samples, time);
    }
    *timing->unknown.items[index] = timed;
    return task_ok(task);
}

static bool build_timed_slices(struct recording *recording, struct rows *rows, struct task *task)
{
    struct slice_timing timing CLEANUP(slice_timing_free) = {recording->file};
    const __auto_type checkpoints = &recording->timeline->checkpoints;
    vector_each (checkpoint, checkpoints) {
        uint64_t stop = checkpoint == vector_last(checkpoints) ? FIRST_TRACE_ID : checkpoint[1];
        if (!rows_add(rows, (struct timed_slice){UINT64_MAX, NO_SAMPLE_TIMES, {*checkpoint, stop}}))
            return false;
    }
    rows_each (struct timed_slice, timed, rows) {
        const struct outlined_times *known = map_get(&recording->file->source.outlined_times, &timed->slice.first);
        if (known && known->stop == timed->slice.stop && !known->has_switches)
            *timed = (struct timed_slice){known->times.earliest, known->times, timed->slice};
        else if (!vector_push(&timing.unknown, timed))
            return false;
    }
    return parallel_run(task, recording->threads, timing.unknown.count, read_times, &timing);
}

const struct row_source timed_slices = {sizeof(struct timed_slice), build_timed_slices};

static void add_stream(struct sample_times *times, struct sample_stream *stream)
{
    while (sample_stream_next(stream))
        sample_times_add(times, stream->sample.time);
    for (const struct trace_step *step; (step = sample_stream_next_step(stream));) {
        sample_stream_show(stream, &step->context, stream->traced->steps.cpu, step->id);
        if (step->count && sample_is_selected(stream))
            sample_times_add(times, step->context.time);
    }
}

static bool add_span(struct rows *rows, struct sample_times times)
{
    return times.latest < 0 || rows_add(rows, (struct interval){times.earliest, times.latest});
}

static bool build_whole_span(struct recording *recording, struct rows *rows, struct task *task)
{
    struct sample_times times = NO_SAMPLE_TIMES;
    const struct rows *slices =
        recording_timeline(recording, task) ? recording_rows(recording, &timed_slices, task) : NULL;
    if (!slices)
        return false;
    rows_each (const struct timed_slice, timed, slices) {
        sample_times_add(&times, timed->samples.earliest);
        sample_times_add(&times, timed->samples.latest);
    }
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open_unfiltered(&stream, recording, (struct slice){FIRST_TRACE_ID, UINT64_MAX}, task);
    add_stream(&times, &stream);
    return add_span(rows, times);
}

static bool build_selected_span(struct recording *recording, struct rows *rows, struct task *task)
{
    struct sample_times times = NO_SAMPLE_TIMES;
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open(&stream, recording, WHOLE_RECORDING, task);
    add_stream(&times, &stream);
    return add_span(rows, times);
}

static const struct row_source whole_span = {sizeof(struct interval), build_whole_span};
static const struct row_source selected_span = {sizeof(struct interval), build_selected_span};

static const struct interval *span_from(struct recording *recording, const struct row_source *source, struct task *task)
{
    const struct rows *rows = recording_rows(recording, source, task);
    return rows && rows->count ? (const struct interval *)rows->items : NULL;
}

const struct interval *recording_time_span(struct recording *recording, struct task *task)
{
    return span_from(recording, &whole_span, task);
}

const struct interval *selected_time_span(struct recording *recording, struct task *task)
{
    return span_from(recording, recording->selection->is_set ? &selected_span : &whole_span, task);
}
