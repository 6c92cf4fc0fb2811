#include "trace/stretches.h"

#include "trace/decoder.h"
#include "trace/pt_sync.h"

// Chunks are what threads share out, and what a filter skips.
enum { LARGEST_CHUNK = 256 << 10 };

// How a buffer goes on in the next.
struct seam {
    bool is_unbroken;
    uint64_t padding;  // at the end of the first
    uint64_t repeated; // at the start of the second
};

// What a snapshot ends with, but for zeros, which may be padding.
struct snapshot_tail {
    uint8_t bytes[256];
    size_t start, end;
    uint64_t padding;
};

// The next snapshot is read from a sync point on, so only what follows the last one can be had twice.
static bool read_tail(struct source *source, const struct span *snapshot, struct snapshot_tail *tail, struct task *task)
{
    size_t size = smaller(snapshot->size, sizeof tail->bytes);
    if (!source_read(source, snapshot->position + snapshot->size - size, tail->bytes, size, task))
        return false;
    for (tail->end = size; tail->end && size - tail->end < LARGEST_PADDING && !tail->bytes[tail->end - 1];)
        tail->end--;
    tail->padding = size - tail->end;
    const uint8_t *sync = pt_last_sync_point((struct bytes){tail->bytes, tail->end});
    tail->start = sync ? sync - tail->bytes : 0;
    return tail->end - tail->start >= PSB_SIZE;
}

// Offsets are places in the ring, and do not tell whether it was written round between two snapshots. The bytes do.
// `snapshot` is NULL after the last.
static struct seam find_overlap(struct source *source, const struct span *before, const struct span *snapshot,
                                struct task *task)
{
    struct snapshot_tail tail = {0};
    uint8_t window[16 << 10];
    if (!read_tail(source, before, &tail, task) || !snapshot)
        return (struct seam){.padding = tail.padding};
    size_t wanted = tail.end - tail.start;
    uint64_t size_before = before->size - tail.padding;
    for (uint64_t at = 0; at < snapshot->size; at += sizeof window - wanted) {
        size_t size = smaller(snapshot->size - at, sizeof window);
        if (!source_read(source, snapshot->position + at, window, size, task))
            break;
        for (uint8_t *found = window; (found = memmem(found, window + size - found, tail.bytes + tail.start, wanted));
             found++) {
            uint64_t repeated = at + (found - window) + wanted, compared = smaller(repeated, size_before);
            if (have_same_bytes(source, before->position + size_before - compared,
                                snapshot->position + repeated - compared, compared, task))
                return (struct seam){true, tail.padding, repeated};
        }
    }
    return (struct seam){.padding = tail.padding};
}

struct cutter {
    struct trace *trace;
    struct trace_queue *queue;
    bool is_of_snapshots;
    size_t next_fragment, fragment_count;
    uint64_t order; // of the last chunk
};

static struct seam find_seam(const struct cutter *cutter, const struct span *buffer, struct task *task)
{
    const struct span *next = buffer == vector_last(&cutter->queue->buffers) ? NULL : buffer + 1;
    uint64_t padding = next ? span_end(buffer) - next->offset : UINT64_MAX;
    if (padding <= LARGEST_PADDING && padding < buffer->size)
        return (struct seam){true, padding};
    if (cutter->is_of_snapshots)
        return find_overlap(&cutter->trace->file->source, buffer, next, task);
    return (struct seam){.is_unbroken = next && next->offset < span_end(buffer)};
}

// A queue's chunks keep their order, whatever times the records give.
static void add_chunks(struct cutter *cutter, const struct span *buffer, const struct span *origin, uint64_t start,
                       uint64_t end)
{
    struct trace *trace = cutter->trace;
    if (order_of(origin) > cutter->order)
        cutter->order = order_of(origin);
    for (uint64_t stop; start < end && !memory_failed(); start = stop) {
        stop = start + smaller(end - start, LARGEST_CHUNK);
        queue_add_chunk(trace, cutter->queue, buffer, origin, start, stop);
        if (!memory_failed())
            vector_last(&trace->chunks)->order = cutter->order;
    }
}

// The first fragment that reaches past a stream offset, or NULL.
static const struct span *pass_fragments(struct cutter *cutter, uint64_t offset)
{
    for (; cutter->next_fragment < cutter->fragment_count; cutter->next_fragment++) {
        const struct span *fragment = &cutter->queue->fragments.items[cutter->next_fragment];
        if (span_end(fragment) > offset)
            return fragment;
        if (cutter->trace->decoder->read_flags(fragment->flags).precedes_loss)
            queue_add_loss(cutter->trace, cutter->queue, order_of(fragment) + 1, fragment->tid);
    }
    return NULL;
}

// For trace that no fragment announced.
static struct span origin_of_buffer(const struct trace *trace, const struct span *buffer)
{
    int64_t time = trace->has_timestamps ? trace_time_of_ticks(trace, buffer->ticks) : UNKNOWN;
    // perf names the thread that it started. That is the one to take if no record tells of any.
    struct span origin = anonymous_origin(buffer, time < 0 ? UNKNOWN : time);
    if (!trace->has_timestamps || !trace->schedules.count)
        origin.tid = buffer->tid;
    return origin;
}

static void add_buffer(struct cutter *cutter, const struct span *buffer, uint64_t start, struct seam seam)
{
    struct span unannounced = origin_of_buffer(cutter->trace, buffer);
    for (uint64_t end = span_end(buffer) - seam.padding, stop; start < end; start = stop) {
        const struct span *fragment = pass_fragments(cutter, start);
        bool is_padding = cutter->next_fragment && !seam.is_unbroken && end - start <= LARGEST_PADDING &&
                          (!fragment || span_end(fragment) > end);
        if (is_padding)
            return;
        if (fragment && fragment->offset <= start) {
            stop = smaller(span_end(fragment), end);
            cutter->trace->missing_bytes -= stop - start;
            struct span origin = *fragment;
            origin.cpu = buffer->cpu;
            add_chunks(cutter, buffer, &origin, start, stop);
        } else {
            stop = fragment ? smaller(fragment->offset, end) : end;
            add_chunks(cutter, buffer, &unannounced, start, stop);
        }
    }
}

// Without switch records, a thread is known to run from its ITRACE_START, which it has only once, to the next AUX.
static void end_turns_at_fragments(struct trace *trace, const struct trace_queue *queue)
{
    uint64_t cpu = queue->key.cpu;
    struct cpu_schedule *schedule = map_get(&trace->schedules, &cpu);
    vector_each (fragment, &queue->fragments)
        if (schedule && fragment->time != UNKNOWN)
            (void)vector_push(&schedule->switches, (struct thread_switch){fragment->time + 1, UNKNOWN});
}

static bool offsets_rise(const struct trace_queue *queue)
{
    for (size_t i = 1; i < queue->buffers.count; i++)
        if (queue->buffers.items[i].offset + LARGEST_PADDING < span_end(&queue->buffers.items[i - 1]))
            return false;
    return true;
}

void stretches_cut_queue(struct trace *trace, struct trace_queue *queue, struct task *task)
{
    struct cutter cutter = {trace, queue, queue->is_overwritten || trace->units.pt.is_of_snapshots};
    if (!cutter.is_of_snapshots && offsets_rise(queue) && vector_sort_by(&queue->fragments, offset))
        cutter.fragment_count = queue->fragments.count;
    // All is missing until it is found.
    for (size_t i = 0; i < cutter.fragment_count; i++)
        trace->missing_bytes += queue->fragments.items[i].size;
    if (!trace->has_switch_records)
        end_turns_at_fragments(trace, queue);
    struct seam before = {.is_unbroken = true};
    vector_each (buffer, &queue->buffers) {
        struct seam after = find_seam(&cutter, buffer, task);
        if (!before.is_unbroken)
            queue_add_loss(trace, queue, cutter.order + 1, UNKNOWN);
        add_buffer(&cutter, buffer, buffer->offset + before.repeated, after);
        before = after;
    }
    pass_fragments(&cutter, UINT64_MAX);
}

void stretches_link_chunks(struct trace *trace, size_t queue_count)
{
    struct trace_chunk **last_chunks AUTO_FREE = memory_zeroed(queue_count + 1, sizeof(struct trace_chunk *));
    if (!last_chunks)
        return;
    vector_each (chunk, &trace->chunks) {
        struct trace_chunk *previous = last_chunks[chunk->queue];
        last_chunks[chunk->queue] = chunk;
        if (previous)
            previous->next_in_queue = chunk;
        if (!previous || chunk->follows_loss)
            continue;
        previous->next = chunk;
        chunk->previous = previous;
        chunk->stretch_offset = chunk_end_in_stretch(previous);
    }
}

size_t stretch_read(const struct trace *trace, const struct trace_chunk *chunk, uint64_t offset, uint8_t *bytes,
                    size_t size, struct task *task)
{
    if (!task_continues(task, "decoding trace", (double)(chunk - trace->chunks.items) / (double)trace->chunks.count))
        return 0;
    size_t done = 0;
    for (; chunk && done < size; chunk = chunk->next) {
        uint64_t skipped = offset + done - chunk->stretch_offset;
        size_t count = skipped < chunk->size ? smaller(chunk->size - skipped, size - done) : 0;
        if (count && !source_read(&trace->file->source, chunk->position + skipped, bytes + done, count, task))
            return 0;
        done += count;
    }
    return done;
}
