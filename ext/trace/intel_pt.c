// The decoder of Intel PT.
//
// The trace has a sync point only every few kilobytes, wherever the chunks may end. So a chunk's steps are those of the
// runs of trace, from being switched on to being switched off, that start in it. To find the first of them, the reader
// goes back to the last sync point and decodes unseen, unless it has just read the chunk before. To finish the last, it
// goes on past the chunk's end.
#include "trace/pt_flow.h"
#include "trace/pt_packets.h"

enum { LEAST_STEPS_GIVEN = 256 };

// Where the reader left a queue.
struct pt_bookmark {
    uint64_t key;                         // the queue
    const struct trace_chunk *next_chunk; // that it can go on with
    struct pt_position position;
    struct pt_flow flow;
    struct stream_state stream;
};

struct pt_reader {
    struct trace_filter filter;
    struct trace_gaps *gaps;
    const struct trace_chunk *chunk;
    enum { CHUNK_CHOSEN, CHUNK_BEGUN, CHUNK_DONE } progress;
    bool has_given_steps;
    bool has_probed, defers_tips; // by the start of the trace
    size_t given;                 // steps that the caller has seen
    trace_writes writes;
    MAP(struct pt_bookmark) bookmarks;
    struct pt_flow flow;
    struct follower follower;
    struct pt_packets packets;
};

static struct fragment_flags read_flags(uint64_t aux_flags)
{
    return (struct fragment_flags){.precedes_loss = aux_flags & PERF_AUX_FLAG_TRUNCATED};
}

static void free_reader(void *state)
{
    struct pt_reader *reader = state;
    pt_packets_close(&reader->packets);
    follower_free(&reader->follower);
    vector_free(&reader->writes);
    map_free(&reader->bookmarks);
    free(reader);
}

static void *create_reader(const struct trace *trace, const struct trace_host *host, struct trace_gaps *gaps)
{
    struct pt_reader *reader = memory_zeroed(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->gaps = gaps;
    follower_open(&reader->follower, trace, host, NULL);
    if (vector_reserve(&reader->follower.steps, LEAST_STEPS_GIVEN) && pt_packets_open(&reader->packets, trace))
        return reader;
    free_reader(reader);
    return NULL;
}

static bool start_chunk(void *state, const struct trace_chunk *chunk, const struct trace_filter *filter)
{
    struct pt_reader *reader = state;
    const struct trace *trace = reader->follower.trace;
    reader->filter = *filter;
    reader->chunk = chunk;
    reader->progress = CHUNK_CHOSEN;
    reader->has_given_steps = false;
    reader->given = 0;
    bool has_one_thread = chunk->is_per_thread || !trace->has_timestamps || !trace->schedules.count;
    if (has_one_thread && filter->tid != UNKNOWN && filter->tid != chunk->tid)
        return false;
    if (filter->cpu != UNKNOWN && filter->cpu != chunk->cpu)
        return false;
    return trace_chunk_has_ids(trace, chunk, filter);
}

// Takes the next packet, or looks for a sync point before `limit`. False if the stretch has ended.
static bool advance(struct pt_reader *reader, uint64_t limit, struct task *task)
{
    struct pt_packet packet;
    if (reader->flow.sync == PT_UNSYNCED && !pt_packets_find_sync(&reader->packets, limit, task))
        return reader->packets.at.offset >= limit;
    if (!pt_packets_next(&reader->packets, &packet, task)) {
        pt_flow_end(&reader->flow, &reader->follower);
        return false;
    }
    pt_flow_take(&reader->flow, &reader->follower, &packet, &reader->writes);
    return true;
}

static void advance_unseen(struct pt_reader *reader, uint64_t limit, bool stops_when_idle, struct task *task)
{
    struct follower *follower = &reader->follower;
    while (reader->packets.at.offset < limit && !(stops_when_idle && pt_flow_is_idle(&reader->flow))) {
        if (!advance(reader, limit, task))
            return;
        size_t final = follower_final_steps(follower);
        if (final >= LEAST_STEPS_GIVEN && final >= follower->steps.count / 2)
            follower_forget_steps(follower, final);
        reader->writes.count = 0;
    }
}

// What the flow has learned of the processor is forgotten, since a reader that started here would not know it.
static void enter_chunk(struct pt_reader *reader, const struct trace_chunk *chunk)
{
    follower_enter_chunk(&reader->follower, chunk, 0);
    reader->flow.told_ticks = 0;
    reader->flow.defers_tips = reader->defers_tips;
}

static void leave_bookmark(struct pt_reader *reader, const struct trace_chunk *next_chunk)
{
    uint64_t queue = reader->chunk->queue;
    struct pt_bookmark *bookmark = map_put(&reader->bookmarks, &queue);
    if (bookmark)
        *bookmark = (struct pt_bookmark){queue, next_chunk, reader->packets.at, reader->flow, reader->follower.now};
}

static void start_afresh(struct pt_reader *reader, const struct trace_chunk *chunk)
{
    reader->flow = (struct pt_flow){0};
    follower_start(&reader->follower, chunk, reader->follower.trace->units.items, 0);
}

// Goes back from `chunk` to where decoding can start, and returns the chunk to start with.
static const struct trace_chunk *go_back(struct pt_reader *reader, const struct trace_chunk *chunk, struct task *task)
{
    uint64_t queue = chunk->queue;
    const struct pt_bookmark *bookmark = map_get(&reader->bookmarks, &queue);
    for (;; chunk = chunk->previous) {
        if (bookmark && bookmark->next_chunk == chunk) {
            pt_packets_seek(&reader->packets, bookmark->position);
            reader->flow = bookmark->flow;
            follower_resume(&reader->follower, &bookmark->stream);
            return chunk;
        }
        if (!chunk->previous) {
            pt_packets_seek(&reader->packets, (struct pt_position){chunk});
            start_afresh(reader, chunk);
            return chunk;
        }
        if (pt_packets_find_last_sync(&reader->packets, chunk->previous, task) || !task_ok(task)) {
            start_afresh(reader, chunk->previous);
            return chunk->previous;
        }
    }
}

// Decodes unseen up to the start of `chunk`, or to where a bookmark stands beyond it.
static void catch_up(struct pt_reader *reader, const struct trace_chunk *chunk, struct task *task)
{
    for (const struct trace_chunk *earlier = go_back(reader, chunk, task); earlier != chunk; earlier = earlier->next) {
        if (pt_flow_is_idle(&reader->flow))
            enter_chunk(reader, earlier);
        advance_unseen(reader, chunk_end_in_stretch(earlier), false, task);
    }
}

// The recording does not say whether its processor defers TIPs, and that cannot be seen where code is missing.
static void probe_processor(struct pt_reader *reader, struct task *task)
{
    enum { PROBED_SIZE = 16 << 10 };
    const struct trace_chunk *first = reader->follower.trace->chunks.items;
    pt_packets_seek(&reader->packets, (struct pt_position){first});
    start_afresh(reader, first);
    advance_unseen(reader, smaller(first->size, PROBED_SIZE), false, task);
    reader->has_probed = true;
    reader->defers_tips = reader->flow.defers_tips;
}

// Whether all of the chunk's steps come before the filter's first time. It decodes only from the last sync point.
static bool ends_too_early(struct pt_reader *reader, struct task *task)
{
    const struct trace *trace = reader->follower.trace;
    const struct trace_chunk *chunk = reader->chunk;
    int64_t first_time = reader->filter.first_time;
    if (!trace->has_timestamps || !chunk->next || chunk->time == UNKNOWN || chunk->time >= first_time)
        return false;
    catch_up(reader, chunk->next, task);
    if (!pt_flow_is_idle(&reader->flow))
        return false;
    int64_t time = trace_time_of_ticks(trace, reader->flow.clock.ticks);
    if (time == UNKNOWN || time >= first_time || reader->follower.now.context.time >= first_time)
        return false;
    leave_bookmark(reader, chunk->next);
    return true;
}

// False if no run of trace starts in the chunk.
static bool begin_chunk(struct pt_reader *reader, struct task *task)
{
    const struct trace_chunk *chunk = reader->chunk;
    uint64_t end = chunk_end_in_stretch(chunk);
    reader->follower.gaps = NULL;
    if (!reader->has_probed)
        probe_processor(reader, task);
    if (ends_too_early(reader, task))
        return false;
    catch_up(reader, chunk, task);
    advance_unseen(reader, end, true, task);
    if (reader->packets.at.offset < end) {
        enter_chunk(reader, chunk);
        reader->follower.gaps = reader->gaps;
        return true;
    }
    leave_bookmark(reader, chunk->next);
    return false;
}

static bool is_past_filter(const struct pt_reader *reader)
{
    const struct follower *follower = &reader->follower;
    if (!follower->steps.count)
        return false;
    const struct trace_step *first = follower->steps.items;
    return first->id > reader->filter.last_id ||
           (first->start_time != UNKNOWN && first->start_time > reader->filter.last_time);
}

static void finish_chunk(struct pt_reader *reader)
{
    // A stretch whose bytes were all passed over for want of a sync point.
    if (!reader->chunk->next && reader->flow.sync == PT_UNSYNCED && !reader->flow.has_synchronized)
        trace_gaps_add(reader->gaps, GAP_NO_SYNC, NULL);
    reader->progress = CHUNK_DONE;
    reader->given = reader->follower.steps.count;
    leave_bookmark(reader, reader->chunk->next);
}

// Decodes until there are enough final steps that those held back are cheap to move.
static void decode_some(struct pt_reader *reader, struct task *task)
{
    struct follower *follower = &reader->follower;
    uint64_t end = chunk_end_in_stretch(reader->chunk);
    for (size_t wanted = 2 * follower->steps.count + LEAST_STEPS_GIVEN;
         follower->steps.count < wanted && reader->writes.count < LEAST_STEPS_GIVEN;) {
        bool is_at_end = reader->packets.at.offset >= end && pt_flow_is_idle(&reader->flow);
        if (is_at_end || !advance(reader, end, task)) {
            finish_chunk(reader);
            return;
        }
    }
    reader->given = follower_final_steps(follower);
}

static bool read_steps(void *state, struct trace_steps *steps, struct task *task)
{
    struct pt_reader *reader = state;
    struct follower *follower = &reader->follower;
    if (reader->progress == CHUNK_CHOSEN)
        reader->progress = begin_chunk(reader, task) ? CHUNK_BEGUN : CHUNK_DONE;
    follower_forget_steps(follower, reader->given);
    reader->given = reader->writes.count = 0;
    while (!reader->given && !reader->writes.count) {
        if (reader->progress == CHUNK_DONE || !task_ok(task) || is_past_filter(reader))
            return false;
        decode_some(reader, task);
    }
    *steps = (struct trace_steps){follower->steps.items, reader->given,       follower->trace,
                                  reader->chunk,         reader->chunk->cpu,  !reader->has_given_steps,
                                  reader->writes.items,  reader->writes.count};
    reader->has_given_steps |= reader->given > 0;
    return task_ok(task);
}

const struct trace_decoder intel_pt_decoder = {
    .kind = AUXTRACE_INTEL_PT,
    .name = "Intel PT",
    .contents = TRACE_OF_STEPS,
    .cutting = CUT_ANYWHERE,
    .read_description = pt_read_description,
    .read_flags = read_flags,
    .create_reader = create_reader,
    .free_reader = free_reader,
    .start_chunk = start_chunk,
    .read_steps = read_steps,
};
