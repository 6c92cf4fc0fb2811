#include "trace/chunks.h"

#include "trace/decoder.h"

enum { LARGEST_PADDING = 7 };

// A range of the endless stream that passes through one ring buffer.
struct span {
    uint64_t offset, size;
    uint64_t position, flags;
    int64_t time, cpu, pid, tid;
};

// One ring buffer, of a CPU or of a thread. The kernel announces fragments of it; perf copies buffers to the file.
struct trace_queue {
    struct queue_key {
        int64_t cpu, tid;
    } key;
    VECTOR(struct span) buffers, fragments;
    bool has_lost_trace; // before the next fragment
};
ASSERT_KEY(struct queue_key, cpu, tid);

struct trace_queues {
    MAP(struct trace_queue) all;
    VECTOR(struct span) fragments; // their queues are found at the end, since a buffer comes after its fragments
};

struct trace_queues *trace_queues_create(void)
{
    return memory_zeroed(1, sizeof(struct trace_queues));
}

void trace_queues_free(struct trace_queues *queues)
{
    if (!queues)
        return;
    vector_each (queue, &queues->all) {
        vector_free(&queue->buffers);
        vector_free(&queue->fragments);
    }
    map_free(&queues->all);
    vector_free(&queues->fragments);
    free(queues);
}

bool trace_note_buffer(struct trace *trace, const struct record *record)
{
    struct cursor fields = perf_file_cursor(trace->file, record->body);
    cursor_skip(&fields, 8);
    struct span buffer = {cursor_u64(&fields), record->payload_size, record_payload_position(record), .time = UNKNOWN,
                          .pid = UNKNOWN};
    cursor_skip(&fields, 12);
    int32_t tid = (int32_t)cursor_u32(&fields), cpu = (int32_t)cursor_u32(&fields);
    buffer.cpu = cpu < 0 ? UNKNOWN : cpu;
    buffer.tid = tid <= 0 ? UNKNOWN : tid;
    struct queue_key key = {buffer.cpu, cpu < 0 ? buffer.tid : UNKNOWN};
    struct trace_queue *queue = map_put(&trace->queues->all, &key);
    return queue && vector_push(&queue->buffers, buffer);
}

bool trace_note_fragment(struct trace *trace, const struct record *record)
{
    struct cursor fields = perf_file_cursor(trace->file, record->body);
    struct record_origin origin = record_origin(trace->file, record);
    struct span fragment = {.position = record->position,
                            .time = origin.time,
                            .cpu = origin.cpu < 0 ? UNKNOWN : origin.cpu,
                            .pid = origin.pid < 0 ? UNKNOWN : origin.pid,
                            .tid = origin.tid < 0 ? UNKNOWN : origin.tid};
    fragment.offset = cursor_u64(&fields);
    fragment.size = cursor_u64(&fields) & low_bits(PART_SHIFT);
    fragment.flags = cursor_u64(&fields);
    trace->truncations += fragment.flags & PERF_AUX_FLAG_TRUNCATED;
    // A snapshot's record gives the end of the data.
    if (fragment.flags & PERF_AUX_FLAG_OVERWRITE) {
        fragment.size = fragment.size < fragment.offset ? fragment.size : fragment.offset;
        fragment.offset -= fragment.size;
    }
    return !fragment.size || vector_push(&trace->queues->fragments, fragment);
}

// Adds the part of `buffer` from the stream offset `start` to `end`, described by `origin`.
static bool add_chunk(struct trace *trace, const struct trace_queue *queue, const struct span *buffer,
                      const struct span *origin, uint64_t start, uint64_t end)
{
    struct trace_chunk chunk = {.order = origin->time == UNKNOWN ? origin->position : (uint64_t)origin->time,
                                .position = buffer->position + (start - buffer->offset),
                                .size = end - start,
                                .record_position = origin->position,
                                .time = origin->time,
                                .cpu = origin->cpu,
                                .pid = origin->pid,
                                .tid = origin->tid == UNKNOWN ? buffer->tid : origin->tid,
                                .is_framed = trace->decoder->read_flags(origin->flags).is_framed,
                                .is_per_thread = queue->key.cpu == UNKNOWN,
                                .follows_loss = queue->has_lost_trace};
    return start >= end || vector_push(&trace->chunks, chunk);
}

static uint64_t span_end(const struct span *span)
{
    return span->offset + span->size < span->offset ? UINT64_MAX : span->offset + span->size;
}

// Snapshots overlap: the buffer that starts last may hold only the end of a fragment that an earlier one holds whole.
static const struct span *buffer_of(const struct trace_queue *queue, const struct span *fragment)
{
    size_t before_start = vector_count_up_to(&queue->buffers, fragment->offset);
    const struct span *first = before_start ? &queue->buffers.items[before_start - 1] : NULL;
    size_t before_end = vector_count_up_to(&queue->buffers, span_end(fragment) - 1);
    if (first && (span_end(first) >= span_end(fragment) || before_end == before_start))
        return first;
    return before_end ? &queue->buffers.items[before_end - 1] : NULL;
}

static bool add_fragment(struct trace *trace, struct trace_queue *queue, const struct span *fragment)
{
    const struct span *buffer = queue ? buffer_of(queue, fragment) : NULL;
    uint64_t start = fragment->offset, end = start;
    if (buffer) {
        if (buffer->offset > start)
            start += align_up(buffer->offset - start, FRAME_SIZE);
        end = span_end(buffer) < span_end(fragment) ? span_end(buffer) : span_end(fragment);
        end = end > start && start >= buffer->offset ? end : start;
    }
    if (!(fragment->flags & PERF_AUX_FLAG_OVERWRITE))
        trace->missing_bytes += fragment->size - (end - start);
    if (!queue || !trace->decoder->restarts_at_fragments)
        return true;
    queue->has_lost_trace |= start != fragment->offset || (fragment->flags & PERF_AUX_FLAG_OVERWRITE);
    bool is_added = !buffer || add_chunk(trace, queue, buffer, fragment, start, end);
    queue->has_lost_trace = end != span_end(fragment) || trace->decoder->read_flags(fragment->flags).precedes_loss;
    return is_added;
}

static bool add_whole_buffers(struct trace *trace, const struct trace_queue *queue)
{
    const struct span *previous = NULL;
    vector_each (buffer, &queue->buffers) {
        uint64_t start = buffer->offset, end = span_end(buffer);
        bool repeats_snapshot = previous && previous->offset < start && span_end(previous) > start + LARGEST_PADDING;
        struct span origin = *buffer;
        size_t announced = vector_count_up_to(&queue->fragments, end - 1);
        if (announced)
            origin.time = queue->fragments.items[announced - 1].time;
        if (!add_chunk(trace, queue, buffer, &origin, repeats_snapshot ? span_end(previous) : start, end))
            return false;
        previous = buffer;
    }
    return true;
}

static struct trace_queue *queue_of(const struct trace *trace, const struct span *fragment)
{
    struct queue_key of_cpu = {fragment->cpu, UNKNOWN}, of_thread = {UNKNOWN, fragment->tid};
    struct trace_queue *queue = map_get(&trace->queues->all, &of_cpu);
    return queue ? queue : map_get(&trace->queues->all, &of_thread);
}

static bool cut_chunks(struct trace *trace)
{
    vector_each (queue, &trace->queues->all)
        if (!vector_sort_by_key(&queue->buffers))
            return false;
    vector_each (fragment, &trace->queues->fragments) {
        struct trace_queue *queue = queue_of(trace, fragment);
        if (!add_fragment(trace, queue, fragment) || (queue && !vector_push(&queue->fragments, *fragment)))
            return false;
    }
    vector_each (queue, &trace->queues->all)
        if (!trace->decoder->restarts_at_fragments || !queue->fragments.count)
            if (!vector_sort_by_key(&queue->fragments) || !add_whole_buffers(trace, queue))
                return false;
    return vector_sort_by_key(&trace->chunks);
}

// Ids are shared out by size, so that a chunk knows its own without any other being decoded.
static void share_out_ids(struct trace *trace)
{
    uint64_t total = 1;
    vector_each (chunk, &trace->chunks)
        total += chunk->size;
    uint64_t ids_per_byte = FIRST_TRACE_ID / total;
    int64_t next = FIRST_TRACE_ID;
    vector_each (chunk, &trace->chunks) {
        chunk->first_id = next;
        chunk->ids_per_unit = chunk->size * ids_per_byte / (chunk->is_framed ? trace->units.count : 1);
        next += (int64_t)(chunk->size * ids_per_byte);
    }
}

void trace_cut_chunks(struct trace *trace)
{
    if (!trace->event) {
        vector_each (queue, &trace->queues->all)
            vector_each (buffer, &queue->buffers)
                trace->undecoded_bytes += buffer->size;
    } else if (cut_chunks(trace)) {
        share_out_ids(trace);
    }
}
