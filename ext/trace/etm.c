// The decoder of CoreSight trace: ETMv3, PTM, ETMv4 and ETE.
// A chunk is read once for each unit that wrote to it, so that each CPU's steps come in order.
#include "trace/packets.h"
#include "trace/payload.h"

struct etm_reader {
    struct trace_filter filter;
    struct follower follower;
    struct packet_reader packets;
    unsigned next_stream, next_share;
    bool is_in_stream, has_given_steps;
    size_t given; // steps that the caller has seen
    struct payload payload;
};

static bool read_description(struct trace *trace, struct cursor *words)
{
    return trace_units_read_coresight(&trace->units, words);
}

// TRUNCATED stops the event until perf has read the ring. A sink with frames sets it when it kept only the end of a
// fragment; TRBE, which writes raw trace, when the ring has no room left. TRBE sets COLLISION when it reached the end
// of its room, and dropped trace until the driver restarted it.
static struct fragment_flags read_flags(uint64_t aux_flags)
{
    enum { FORMAT_IS_RAW = 0x100 };
    bool is_framed = !(aux_flags & FORMAT_IS_RAW);
    return (struct fragment_flags){.is_framed = is_framed,
                                   .follows_loss = is_framed && (aux_flags & PERF_AUX_FLAG_TRUNCATED),
                                   .precedes_loss = aux_flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_COLLISION)};
}

static void *create_reader(const struct trace *trace, const struct trace_host *host, struct trace_gaps *gaps)
{
    struct etm_reader *reader = memory_zeroed(1, sizeof *reader);
    if (reader)
        follower_open(&reader->follower, trace, host, gaps);
    return reader;
}

static void free_reader(void *state)
{
    struct etm_reader *reader = state;
    packet_reader_close(&reader->packets);
    follower_free(&reader->follower);
    free(reader);
}

static bool start_chunk(void *state, const struct trace_chunk *chunk, const struct trace_filter *filter)
{
    struct etm_reader *reader = state;
    const struct trace *trace = reader->follower.trace;
    reader->filter = *filter;
    reader->next_stream = reader->next_share = reader->given = 0;
    follower_forget_steps(&reader->follower, reader->follower.steps.count);
    reader->is_in_stream = false;
    payload_open(&reader->payload, trace, chunk);
    bool has_one_time = !trace->has_timestamps && chunk->time != UNKNOWN;
    if (has_one_time && (chunk->time < filter->first_time || chunk->time > filter->last_time))
        return false;
    return trace_chunk_has_ids(trace, chunk, filter);
}

// A thread's id is in the trace as four plain bytes, and looking for those is much faster than decoding.
static bool mentions_thread(struct etm_reader *reader, const struct trace_unit *unit, struct task *task)
{
    enum { SIZE = 4 };
    uint8_t id[SIZE], seam[2 * SIZE] = {0};
    store_unsigned(id, SIZE, false, reader->filter.tid);
    payload_rewind(&reader->payload);
    for (struct payload_piece piece; payload_next(&reader->payload, unit->trace_id, &piece, task);) {
        struct bytes bytes = piece.bytes;
        size_t edge = bytes.size < SIZE ? bytes.size : SIZE;
        memcpy(seam + SIZE, bytes.data, edge);
        if (memmem(seam, SIZE + edge, id, SIZE) || memmem(bytes.data, bytes.size, id, SIZE))
            return true;
        memmove(seam, edge < SIZE ? seam + edge : bytes.data + bytes.size - SIZE, SIZE);
    }
    return false;
}

static bool may_hold_thread(struct etm_reader *reader, const struct trace_unit *unit, struct task *task)
{
    const struct trace_chunk *chunk = reader->payload.chunk;
    if (reader->filter.tid == UNKNOWN || reader->filter.tid == chunk->tid)
        return true;
    if (unit->thread_id == THREAD_ID_NONE)
        return !chunk->is_per_thread && reader->follower.trace->schedules.count;
    return unit->protocol < PROTOCOL_ETMV4 || mentions_thread(reader, unit, task);
}

// Whether the stream has nothing more that the filter wants.
static bool is_past_filter(const struct etm_reader *reader)
{
    const struct stream_state *now = &reader->follower.now;
    const struct trace_filter *filter = &reader->filter;
    const struct trace_step *first = reader->follower.steps.count ? reader->follower.steps.items : NULL;
    int64_t time = first ? first->start_time : now->context.time;
    return (first ? first->id : now->next_id) > filter->last_id || now->id_limit <= filter->first_id ||
           (time != UNKNOWN && time > filter->last_time) || now->latest_time < filter->first_time;
}

// The unit whose stream comes next. The ids in a framed chunk become known as it is read.
static bool find_next_unit(struct etm_reader *reader, const struct trace_unit **unit, struct task *task)
{
    struct payload *payload = &reader->payload;
    const struct trace_units *units = &reader->follower.trace->units;
    if (!payload->chunk->is_framed) {
        *unit = trace_unit_of_cpu(units, payload->chunk->cpu);
        return !reader->next_stream++;
    }
    for (struct payload_piece piece; reader->next_stream == payload->found_count;)
        if (!payload_next(payload, TRACE_ID_COUNT, &piece, task))
            return false;
    *unit = trace_unit_of_id(units, payload->found_ids[reader->next_stream++], payload->chunk->cpu);
    return true;
}

static bool start_stream(struct etm_reader *reader, struct task *task)
{
    struct follower *follower = &reader->follower;
    const struct trace_chunk *chunk = reader->payload.chunk;
    const struct trace_filter *filter = &reader->filter;
    for (const struct trace_unit *unit; find_next_unit(reader, &unit, task);) {
        if (!unit) {
            trace_gaps_add(follower->gaps, GAP_UNKNOWN_UNIT, NULL);
            continue;
        }
        follower_start(follower, chunk, unit, reader->next_share++);
        if ((filter->cpu != UNKNOWN && filter->cpu != follower->now.cpu) || is_past_filter(reader) ||
            !may_hold_thread(reader, unit, task))
            continue;
        if (packet_reader_open(&reader->packets, follower, unit)) {
            payload_rewind(&reader->payload);
            reader->has_given_steps = false;
            return reader->is_in_stream = true;
        }
        trace_gaps_add(follower->gaps, GAP_UNSUPPORTED, NULL);
    }
    return false;
}

static void decode_piece(struct etm_reader *reader, struct task *task)
{
    struct packet_reader *packets = &reader->packets;
    struct payload_piece piece;
    if (is_past_filter(reader)) {
        follower_forget_steps(&reader->follower, reader->follower.steps.count);
        reader->is_in_stream = false;
    } else if (payload_next(&reader->payload, packets->unit->trace_id, &piece, task)) {
        packet_reader_feed(packets, piece.bytes);
        // A barrier before any trace tells of the same loss as the fragment's flags.
        if (piece.precedes_break)
            packet_reader_break(packets, packets->has_synchronized ? GAP_OVERFLOW : GAP_LOST_START);
    } else {
        packet_reader_break(packets,
                            packets->has_content && !packets->has_synchronized ? GAP_NO_SYNC : GAP_SWITCHED_OFF);
        reader->is_in_stream = false;
    }
}

static bool read_steps(void *state, struct trace_steps *steps, struct task *task)
{
    struct etm_reader *reader = state;
    struct follower *follower = &reader->follower;
    follower_forget_steps(follower, reader->given);
    for (reader->given = 0; !reader->given;) {
        if (!task_ok(task) || (!reader->is_in_stream && !start_stream(reader, task)))
            return false;
        decode_piece(reader, task);
        reader->given = reader->is_in_stream ? follower_final_steps(follower) : follower->steps.count;
    }
    *steps = (struct trace_steps){follower->steps.items, reader->given,     follower->trace,
                                  reader->payload.chunk, follower->now.cpu, !reader->has_given_steps};
    reader->has_given_steps = true;
    return task_ok(task);
}

const struct trace_decoder etm_decoder = {
    .kind = AUXTRACE_CORESIGHT,
    .name = "CoreSight ETM",
    .contents = TRACE_OF_STEPS,
    .cutting = CUT_AT_FRAGMENTS,
    .collision_problem = "trace buffer wrapped",
    .collision_advice = "some trace was lost each time, until the kernel restarted the buffer; record with a larger "
                        "buffer (-m ,PAGES) or with --filter",
    .read_description = read_description,
    .read_flags = read_flags,
    .create_reader = create_reader,
    .free_reader = free_reader,
    .start_chunk = start_chunk,
    .read_steps = read_steps,
};
