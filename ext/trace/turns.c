#include "trace/turns.h"

struct cpu_lane {
    uint64_t key; // the queue
    struct trace_lane lane;
    struct trace_steps steps; // those that have not been given yet
    int64_t time;             // at which the present turn began; INT64_MIN before the first
    int64_t tid;
    bool is_in_turn;
};

struct trace_turns {
    MAP(struct cpu_lane) lanes;
    VECTOR(struct cpu_lane *) heap; // the earliest first
};

bool trace_needs_merging(const struct trace *trace)
{
    bool is_per_cpu = trace->chunks.count && !trace->chunks.items->is_per_thread;
    return is_per_cpu && trace->decoder->cutting == CUT_ANYWHERE && trace->has_timestamps && trace->schedules.count;
}

struct trace_turns *trace_turns_create(const struct trace *trace, const struct trace_host *host,
                                       const struct trace_filter *filter)
{
    struct trace_turns *turns = memory_zeroed(1, sizeof *turns);
    if (!turns)
        return NULL;
    vector_each (chunk, &trace->chunks) {
        uint64_t queue = chunk->queue;
        struct cpu_lane *lane = map_put(&turns->lanes, &queue);
        if (lane && !lane->lane.trace) {
            lane->time = INT64_MIN;
            trace_lane_open(&lane->lane, trace, host, NULL, filter);
            lane->lane.next_chunk = chunk;
            lane->lane.keeps_to_queue = true;
        }
    }
    vector_each (lane, &turns->lanes)
        (void)vector_push(&turns->heap, lane);
    return turns;
}

void trace_turns_free(struct trace_turns *turns)
{
    if (!turns)
        return;
    vector_each (lane, &turns->lanes)
        trace_lane_close(&lane->lane);
    map_free(&turns->lanes);
    vector_free(&turns->heap);
    free(turns);
}

static void sink_first(struct trace_turns *turns)
{
    struct cpu_lane **heap = turns->heap.items, *sinking = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < turns->heap.count; child = 2 * at + 1) {
        if (child + 1 < turns->heap.count && heap[child + 1]->time < heap[child]->time)
            child++;
        if (sinking->time <= heap[child]->time)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = sinking;
}

// A turn, here, lasts until the thread changes or its trace stops.
static bool continues_turn(const struct cpu_lane *lane, const struct trace_step *step)
{
    return step->context.tid == lane->tid && (!step->begins || !lane->is_in_turn);
}

static void give_steps(struct cpu_lane *lane, struct trace_steps *steps)
{
    *steps = lane->steps;
    steps->is_in_time_order = true;
    for (steps->count = 0; steps->count < lane->steps.count; steps->count++) {
        if (!continues_turn(lane, &steps->items[steps->count]))
            break;
        lane->is_in_turn = true;
    }
    lane->steps.items += steps->count;
    lane->steps.count -= steps->count;
    lane->steps.write_count = 0;
    lane->steps.starts_stream &= !steps->count;
}

bool trace_turns_read(struct trace_turns *turns, struct trace_steps *steps, struct task *task)
{
    while (turns->heap.count) {
        struct cpu_lane *lane = turns->heap.items[0];
        const struct trace_step *next = lane->steps.items;
        if (lane->steps.write_count || (lane->steps.count && lane->time != INT64_MIN && continues_turn(lane, next))) {
            give_steps(lane, steps);
            return true;
        }
        if (lane->steps.count) {
            lane->time = next->start_time;
            lane->tid = next->context.tid;
            lane->is_in_turn = false;
            sink_first(turns);
        } else if (!trace_lane_read_steps(&lane->lane, &lane->steps, task)) {
            turns->heap.items[0] = turns->heap.items[--turns->heap.count];
            sink_first(turns);
        }
    }
    steps->count = steps->write_count = 0;
    return false;
}
