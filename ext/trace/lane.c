#include "trace/lane.h"

void trace_lane_open(struct trace_lane *lane, const struct trace *trace, const struct trace_host *host,
                     struct trace_gaps *gaps, const struct trace_filter *filter)
{
    *lane = (struct trace_lane){trace, trace->decoder->create_reader(trace, host, gaps), *filter,
                                .next_chunk = trace->chunks.items};
}

void trace_lane_close(struct trace_lane *lane)
{
    if (lane->reader)
        lane->trace->decoder->free_reader(lane->reader);
}

// Starts the reader on the next chunk that the filter wants. False if there is none.
static bool enter_next_chunk(struct trace_lane *lane, struct task *task)
{
    const struct trace *trace = lane->trace;
    lane->chunk = NULL;
    while (!lane->chunk && lane->reader && lane->next_chunk && task_ok(task)) {
        const struct trace_chunk *chunk = lane->next_chunk;
        lane->next_chunk = chunk == vector_last(&trace->chunks) ? NULL : chunk + 1;
        if (lane->keeps_to_queue)
            lane->next_chunk = chunk->next_in_queue;
        if (trace->decoder->start_chunk(lane->reader, chunk, &lane->filter))
            lane->chunk = chunk;
    }
    return lane->chunk;
}

bool trace_lane_read_steps(struct trace_lane *lane, struct trace_steps *steps, struct task *task)
{
    while (!lane->chunk || !lane->trace->decoder->read_steps(lane->reader, steps, task)) {
        steps->count = steps->write_count = 0;
        if (!enter_next_chunk(lane, task))
            return false;
    }
    return true;
}

bool trace_lane_read_sample(struct trace_lane *lane, struct sample *sample, struct task *task)
{
    while (!lane->chunk || !lane->trace->decoder->read_sample(lane->reader, sample, task))
        if (!enter_next_chunk(lane, task))
            return false;
    return true;
}
