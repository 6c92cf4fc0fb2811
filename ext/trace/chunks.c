#include "trace/chunks.h"

#include "trace/decoder.h"
#include "trace/stretches.h"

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
    trace->reference_ticks = cursor_u64(&fields);
    buffer.ticks = trace->reference_ticks;
    cursor_skip(&fields, 4);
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
    trace->truncations += (fragment.flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    trace->collisions += (fragment.flags & PERF_AUX_FLAG_COLLISION) != 0;
    // A snapshot's record gives the end of the data.
    if (fragment.flags & PERF_AUX_FLAG_OVERWRITE) {
        fragment.size = fragment.size < fragment.offset ? fragment.size : fragment.offset;
        fragment.offset -= fragment.size;
    }
    return vector_push(&trace->queues->fragments, fragment);
}

static uint32_t queue_number(const struct trace *trace, const struct trace_queue *queue)
{
    return queue ? (uint32_t)(queue - trace->queues->all.items) : NO_QUEUE;
}

void queue_add_loss(struct trace *trace, struct trace_queue *queue, uint64_t order, int64_t tid)
{
    (void)vector_push(&trace->losses, (struct trace_loss){order, queue_number(trace, queue), tid});
    if (queue)
        queue->has_lost_trace = true;
}

void queue_add_chunk(struct trace *trace, struct trace_queue *queue, const struct span *buffer,
                     const struct span *origin, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    struct trace_chunk chunk = {.order = order_of(origin),
                                .position = buffer->position + (start - buffer->offset),
                                .size = end - start,
                                .record_position = origin->position,
                                .time = origin->time,
                                .cpu = origin->cpu,
                                .pid = origin->pid,
                                .tid = origin->tid == UNKNOWN ? queue->key.tid : origin->tid,
                                .queue = queue_number(trace, queue),
                                .is_framed = trace->decoder->read_flags(origin->flags).is_framed,
                                .is_per_thread = queue->key.cpu == UNKNOWN,
                                .follows_loss = queue->has_lost_trace};
    // Some recorders name no thread in any buffer, so it takes the switch records of whole CPUs to be sure.
    chunk.is_of_whole_cpu = !fragments_are_of_one_thread(buffer) && trace->threads.count;
    if (chunk.is_of_whole_cpu)
        chunk.pid = chunk.tid = UNKNOWN;
    // A loss lasts until here.
    if (queue->has_lost_trace)
        (void)vector_push(&trace->losses, (struct trace_loss){chunk.order, chunk.queue, UNKNOWN, .is_over = true});
    queue->has_lost_trace = false;
    (void)vector_push(&trace->chunks, chunk);
}

// Snapshots overlap: the buffer that starts last may hold only the end of a fragment that an earlier one holds whole.
static const struct span *buffer_of(const struct trace_queue *queue, const struct span *fragment)
{
    size_t before_start = vector_count_up_to(&queue->buffers, offset, fragment->offset);
    const struct span *first = before_start ? &queue->buffers.items[before_start - 1] : NULL;
    size_t before_end = vector_count_up_to(&queue->buffers, offset, span_end(fragment) - 1);
    if (first && (span_end(first) >= span_end(fragment) || before_end == before_start))
        return first;
    return before_end ? &queue->buffers.items[before_end - 1] : NULL;
}

// The part of a fragment that the file has, as stream offsets in `buffer`. It may be empty.
struct stored_part {
    const struct span *buffer;
    uint64_t start, end;
};

// Counts the rest as missing.
static struct stored_part find_stored_part(struct trace *trace, const struct trace_queue *queue,
                                           const struct span *fragment)
{
    struct stored_part part = {fragment->size ? buffer_of(queue, fragment) : NULL, fragment->offset, fragment->offset};
    if (part.buffer) {
        if (part.buffer->offset > part.start)
            part.start += align_up(part.buffer->offset - part.start, FRAME_SIZE);
        part.end = smaller(span_end(part.buffer), span_end(fragment));
        if (part.end < part.start || part.start < part.buffer->offset)
            part.end = part.start;
    }
    if (!(fragment->flags & PERF_AUX_FLAG_OVERWRITE))
        trace->missing_bytes += fragment->size - (part.end - part.start);
    return part;
}

// For a decoder that cuts at fragments: what no AUX record announced cannot be read.
static void add_fragments(struct trace *trace, struct trace_queue *queue)
{
    vector_each (fragment, &queue->fragments) {
        struct fragment_flags flags = trace->decoder->read_flags(fragment->flags);
        struct stored_part part = find_stored_part(trace, queue, fragment);
        // In a ring that is overwritten, no flag tells of a loss.
        if (flags.follows_loss || part.start != fragment->offset || queue->is_overwritten)
            queue_add_loss(trace, queue, order_of(fragment), fragment->tid);
        if (part.buffer)
            queue_add_chunk(trace, queue, part.buffer, fragment, part.start, part.end);
        if (flags.precedes_loss || part.end != span_end(fragment))
            queue_add_loss(trace, queue, order_of(fragment) + 1, fragment->tid);
    }
}

// For a decoder that cuts at records, all of a buffer can be read. Its fragments say who ran, and where a record may be
// cut off.
static void add_buffer(struct trace *trace, struct trace_queue *queue, const struct span *buffer)
{
    uint64_t start = buffer->offset, end = span_end(buffer);
    size_t index = vector_count_up_to(&queue->fragments, offset, start);
    struct span origin = anonymous_origin(buffer, UNKNOWN);
    for (index -= index > 0; index < queue->fragments.count && queue->fragments.items[index].offset < end; index++) {
        const struct span *fragment = &queue->fragments.items[index];
        uint64_t stop = smaller(span_end(fragment), end);
        origin = anonymous_origin(buffer, fragment->time);
        if (stop <= start)
            continue;
        if (fragment->offset > start) {
            queue_add_chunk(trace, queue, buffer, &origin, start, fragment->offset);
            start = fragment->offset;
        }
        queue_add_chunk(trace, queue, buffer, fragments_are_of_one_thread(buffer) ? fragment : &origin, start, stop);
        start = stop;
    }
    if (end - start > LARGEST_PADDING)
        queue_add_chunk(trace, queue, buffer, &origin, start, end);
}

bool have_same_bytes(struct source *source, uint64_t first, uint64_t second, uint64_t size, struct task *task)
{
    uint8_t blocks[2][4096];
    for (uint64_t done = 0; done < size; done += sizeof *blocks) {
        size_t count = smaller(size - done, sizeof *blocks);
        if (!task_continues(task, "comparing snapshots", -1) ||
            !source_read(source, first + done, blocks[0], count, task) ||
            !source_read(source, second + done, blocks[1], count, task) || memcmp(blocks[0], blocks[1], count) != 0)
            return false;
    }
    return true;
}

// How many bytes at the start of a snapshot the one before had too. SPE's offsets are places in the ring, whose size is
// a power of two, so they do not tell whether it was also written round in between. The bytes do.
static uint64_t repeated_size(struct source *source, const struct span *before, const struct span *snapshot,
                              struct task *task)
{
    uint64_t ring_mask = low_bits(64 - __builtin_clzll((snapshot->size - 1) | 1));
    for (uint64_t padding = 0; padding <= LARGEST_PADDING && padding < before->size; padding++) {
        uint64_t size_before = before->size - padding;
        uint64_t written = (span_end(snapshot) - (before->offset + size_before)) & ring_mask;
        if (written >= snapshot->size)
            continue;
        uint64_t repeated = snapshot->size - written, compared = smaller(repeated, size_before);
        if (have_same_bytes(source, before->position + size_before - compared, snapshot->position + repeated - compared,
                            compared, task))
            return repeated;
    }
    return 0;
}

// The thread that announced all of a queue's fragments, or UNKNOWN.
static int64_t only_thread(const struct trace_queue *queue)
{
    vector_each (fragment, &queue->fragments)
        if (fragment->tid != queue->fragments.items->tid)
            return UNKNOWN;
    return queue->fragments.count ? queue->fragments.items->tid : UNKNOWN;
}

// For buffers that cannot be matched with fragments, in the order of the file.
static void add_snapshots(struct trace *trace, struct trace_queue *queue, struct task *task)
{
    int64_t tid = only_thread(queue), time = UNKNOWN;
    size_t announced = 0;
    const struct span *before = NULL;
    vector_each (buffer, &queue->buffers) {
        for (; announced < queue->fragments.count && queue->fragments.items[announced].position < buffer->position;
             announced++)
            time = queue->fragments.items[announced].time;
        struct span origin = anonymous_origin(buffer, time);
        if (fragments_are_of_one_thread(buffer))
            origin.tid = tid;
        bool continues = before && span_end(before) - buffer->offset <= LARGEST_PADDING;
        uint64_t repeated = before && !continues ? repeated_size(&trace->file->source, before, buffer, task) : 0;
        if (!continues && !repeated)
            queue_add_loss(trace, queue, order_of(&origin), UNKNOWN);
        queue_add_chunk(trace, queue, buffer, &origin, buffer->offset + repeated, span_end(buffer));
        before = buffer;
    }
}

static void cut_queue(struct trace *trace, struct trace_queue *queue, struct task *task)
{
    bool restarts = trace->decoder->cutting == CUT_AT_FRAGMENTS;
    if (trace->decoder->cutting == CUT_ANYWHERE) {
        stretches_cut_queue(trace, queue, task);
    } else if (!queue->fragments.count || (queue->is_overwritten && !restarts)) {
        add_snapshots(trace, queue, task);
    } else if (restarts) {
        if (vector_sort_by(&queue->buffers, offset))
            add_fragments(trace, queue);
    } else if (vector_sort_by(&queue->buffers, offset) && vector_sort_by(&queue->fragments, offset)) {
        vector_each (fragment, &queue->fragments)
            find_stored_part(trace, queue, fragment);
        vector_each (buffer, &queue->buffers)
            add_buffer(trace, queue, buffer);
    }
}

static void give_to_queue(struct trace *trace, const struct span *fragment)
{
    struct queue_key of_cpu = {fragment->cpu, UNKNOWN}, of_thread = {UNKNOWN, fragment->tid};
    struct trace_queue *queue = map_get(&trace->queues->all, &of_cpu);
    if (!queue)
        queue = map_get(&trace->queues->all, &of_thread);
    // Without a CPU in the record, only one CPU's queue can be meant.
    if (!queue && fragment->cpu == UNKNOWN && trace->queues->all.count == 1 &&
        (fragment->tid == UNKNOWN || trace->queues->all.items->key.cpu != UNKNOWN))
        queue = trace->queues->all.items;
    bool is_overwritten = fragment->flags & PERF_AUX_FLAG_OVERWRITE;
    if (queue) {
        queue->is_overwritten |= is_overwritten;
        (void)vector_push(&queue->fragments, *fragment);
    } else {
        trace->missing_bytes += is_overwritten ? 0 : fragment->size;
        queue_add_loss(trace, NULL, order_of(fragment), fragment->tid);
    }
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

static bool list_loss(loss_lists *lists, uint64_t key, uint64_t order)
{
    struct loss_list *list = map_put(lists, &key);
    return list && vector_push(&list->orders, order);
}

static void index_losses(struct trace *trace)
{
    bool *is_open AUTO_FREE = memory_zeroed(trace->queues->all.count + 1, sizeof *is_open);
    unsigned open = 0;
    vector_each (loss, &trace->losses) {
        if (!is_open || !list_loss(&trace->queue_losses, loss->queue, loss->order) ||
            !list_loss(&trace->thread_losses, loss->tid, loss->order))
            return;
        if (loss->queue != NO_QUEUE) {
            open += !loss->is_over - is_open[loss->queue];
            is_open[loss->queue] = !loss->is_over;
        }
        loss->open = open;
    }
}

void trace_cut_chunks(struct trace *trace, struct task *task)
{
    if (!trace->event) {
        vector_each (queue, &trace->queues->all)
            vector_each (buffer, &queue->buffers)
                trace->undecoded_bytes += buffer->size;
        return;
    }
    vector_each (fragment, &trace->queues->fragments)
        give_to_queue(trace, fragment);
    vector_each (queue, &trace->queues->all)
        cut_queue(trace, queue, task);
    if (!vector_sort_by(&trace->chunks, order) || !vector_sort_by(&trace->losses, order))
        return;
    share_out_ids(trace);
    index_losses(trace);
    if (trace->decoder->cutting == CUT_ANYWHERE)
        stretches_link_chunks(trace, trace->queues->all.count);
}
