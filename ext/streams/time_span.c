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

static bool build_time_span(struct recording *recording, struct rows *rows, struct task *task)
{
    struct interval span = {UINT64_MAX, 0};
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open_unfiltered(&stream, recording, WHOLE_RECORDING, task);
    while (sample_stream_next(&stream))
        widen(&span, stream.sample.time);
    for (const struct trace_step *step; (step = sample_stream_next_step(&stream));)
        if (step->count)
            widen(&span, step->context.time);
    return span.first > span.last || rows_add(rows, span);
}

const struct interval *recording_time_span(struct recording *recording, struct task *task)
{
    static const struct row_source time_span = {sizeof(struct interval), build_time_span};
    const struct rows *rows = recording_rows(recording, &time_span, task);
    return rows && rows->count ? (const struct interval *)rows->items : NULL;
}
