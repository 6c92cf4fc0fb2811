#include "streams/time_span.h"

#include "streams/trace_stream.h"

static void widen(struct interval *span, int64_t time)
{
    // UNKNOWN is below 0 too.
    if (time < 0)
        return;
    if ((uint64_t)time < span->first)
        span->first = time;
    if ((uint64_t)time > span->last)
        span->last = time;
}

static bool add_time_span(struct sample_stream *stream, struct rows *rows)
{
    struct interval span = {UINT64_MAX, 0};
    while (sample_stream_next(stream))
        widen(&span, stream->sample.time);
    for (const struct trace_step *step; (step = sample_stream_next_step(stream));) {
        sample_stream_show(stream, &step->context, stream->traced->steps.cpu, step->id);
        if (step->count && sample_is_selected(stream))
            widen(&span, step->context.time);
    }
    return span.first > span.last || rows_add(rows, span);
}

static bool build_whole_span(struct recording *recording, struct rows *rows, struct task *task)
{
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open_unfiltered(&stream, recording, WHOLE_RECORDING, task);
    return add_time_span(&stream, rows);
}

static bool build_selected_span(struct recording *recording, struct rows *rows, struct task *task)
{
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open(&stream, recording, WHOLE_RECORDING, task);
    return add_time_span(&stream, rows);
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
