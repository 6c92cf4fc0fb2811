#include "trace/trace.h"

enum { AUX_FLAG_RAW = 0x100, LARGEST_PADDING = 7 };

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

struct trace *trace_create(struct perf_file *file)
{
    struct trace *trace = memory_zeroed(1, sizeof *trace);
    if (trace)
        trace->file = file;
    return trace;
}

static void free_queues(struct trace *trace)
{
    vector_each (queue, &trace->queues) {
        vector_free(&queue->buffers);
        vector_free(&queue->fragments);
    }
    map_free(&trace->queues);
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    free_queues(trace);
    vector_each (schedule, &trace->schedules)
        vector_free(&schedule->switches);
    map_free(&trace->schedules);
    trace_units_free(&trace->units);
    vector_free(&trace->chunks);
    free(trace);
}

static bool note_buffer(struct trace *trace, const struct record *record, struct cursor *cursor)
{
    cursor_skip(cursor, 8);
    struct span buffer = {cursor_u64(cursor), record->payload_size, record_payload_position(record), .time = UNKNOWN,
                          .pid = UNKNOWN};
    cursor_skip(cursor, 12);
    int32_t tid = (int32_t)cursor_u32(cursor), cpu = (int32_t)cursor_u32(cursor);
    buffer.cpu = cpu < 0 ? UNKNOWN : cpu;
    buffer.tid = tid <= 0 ? UNKNOWN : tid;
    struct queue_key key = {buffer.cpu, cpu < 0 ? buffer.tid : UNKNOWN};
    struct trace_queue *queue = map_put(&trace->queues, &key);
    return queue && vector_push(&queue->buffers, buffer);
}

// Which queue a fragment belongs to is settled at the end, since its buffer comes later.
static const struct queue_key unsorted = {INT64_MAX, INT64_MAX};

static bool note_fragment(struct trace *trace, const struct record *record, struct cursor *cursor)
{
    struct record_origin origin = record_origin(trace->file, record);
    struct span fragment = {.position = record->position,
                            .time = origin.time,
                            .cpu = origin.cpu < 0 ? UNKNOWN : origin.cpu,
                            .pid = origin.pid < 0 ? UNKNOWN : origin.pid,
                            .tid = origin.tid < 0 ? UNKNOWN : origin.tid};
    fragment.offset = cursor_u64(cursor);
    fragment.size = cursor_u64(cursor) & low_bits(PART_SHIFT);
    fragment.flags = cursor_u64(cursor);
    trace->truncations += fragment.flags & PERF_AUX_FLAG_TRUNCATED;
    // A snapshot's record gives the end of the data.
    if (fragment.flags & PERF_AUX_FLAG_OVERWRITE) {
        fragment.size = fragment.size < fragment.offset ? fragment.size : fragment.offset;
        fragment.offset -= fragment.size;
    }
    struct trace_queue *queue = map_put(&trace->queues, &unsorted);
    return queue && (!fragment.size || vector_push(&queue->fragments, fragment));
}

static bool note_switch(struct trace *trace, const struct record *record, struct cursor *cursor)
{
    struct record_origin origin = record_origin(trace->file, record);
    if (origin.cpu == UNKNOWN || origin.time == UNKNOWN)
        return true;
    struct thread_switch change = {origin.time, origin.tid};
    bool is_out = record->type != PERF_RECORD_ITRACE_START && (record->misc & PERF_RECORD_MISC_SWITCH_OUT);
    if (record->type == PERF_RECORD_SWITCH && is_out) {
        change.tid = UNKNOWN;
    } else if (record->type == PERF_RECORD_ITRACE_START || is_out) {
        cursor_skip(cursor, 4);
        change.tid = (int32_t)cursor_u32(cursor);
    }
    uint64_t cpu = origin.cpu;
    struct cpu_schedule *schedule = map_put(&trace->schedules, &cpu);
    return schedule && vector_push(&schedule->switches, change);
}

static void note_tick_rate(struct tick_rate *rate, struct cursor *cursor)
{
    rate->shift = cursor_u64(cursor);
    rate->multiplier = cursor_u64(cursor);
    rate->zero = cursor_u64(cursor);
    rate->is_known = !cursor->overrun && rate->multiplier && rate->shift < 64;
    rate->cycles = cursor_u64(cursor);
    rate->mask = cursor_u64(cursor);
    cursor_skip(cursor, 1);
    rate->wraps = cursor_unsigned(cursor, 1);
}

static bool note_description(struct trace *trace, struct cursor *cursor)
{
    if (trace->kind)
        return true;
    trace->kind = cursor_u32(cursor);
    cursor_skip(cursor, 4);
    if (trace->kind == AUXTRACE_CORESIGHT)
        return trace_units_read_coresight(&trace->units, cursor);
    return trace->kind != AUXTRACE_ARM_SPE || trace_units_read_spe(&trace->units, cursor, trace->file->cpu_id);
}

bool trace_note_record(struct trace *trace, const struct record *record, struct task *task)
{
    struct cursor cursor = perf_file_cursor(trace->file, record->body);
    switch (record->type) {
    case RECORD_AUXTRACE_INFO: return note_description(trace, &cursor);
    case RECORD_AUXTRACE: return note_buffer(trace, record, &cursor);
    case PERF_RECORD_AUX: return note_fragment(trace, record, &cursor);
    case RECORD_TIME_CONV: note_tick_rate(&trace->tick_rate, &cursor); break;
    case RECORD_AUX_HW_ID:
        trace_units_assign_id(&trace->units, record_origin(trace->file, record).cpu, cursor_u64(&cursor));
        break;
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE: return !trace->units.count || note_switch(trace, record, &cursor);
    default: break;
    }
    return task_ok(task);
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
                                .is_framed = trace->kind == AUXTRACE_CORESIGHT && !(origin->flags & AUX_FLAG_RAW),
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
    if (!queue || trace->kind != AUXTRACE_CORESIGHT)
        return true;
    queue->has_lost_trace |= start != fragment->offset || (fragment->flags & PERF_AUX_FLAG_OVERWRITE);
    bool is_added = !buffer || add_chunk(trace, queue, buffer, fragment, start, end);
    queue->has_lost_trace = end != span_end(fragment) || (fragment->flags & PERF_AUX_FLAG_TRUNCATED);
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
    struct trace_queue *queue = map_get(&trace->queues, &of_cpu);
    return queue ? queue : map_get(&trace->queues, &of_thread);
}

// CoreSight's decoder must start anew at each fragment. SPE's records stand alone, so its buffers are read whole.
static bool cut_chunks(struct trace *trace)
{
    vector_each (queue, &trace->queues)
        if (!vector_sort_by_key(&queue->buffers))
            return false;
    struct trace_queue *announced = map_put(&trace->queues, &unsorted);
    if (!announced)
        return false;
    vector_each (fragment, &announced->fragments) {
        struct trace_queue *queue = queue_of(trace, fragment);
        if (!add_fragment(trace, queue, fragment) || (queue && !vector_push(&queue->fragments, *fragment)))
            return false;
    }
    vector_each (queue, &trace->queues)
        if (trace->kind != AUXTRACE_CORESIGHT || !queue->fragments.count)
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

bool trace_finish(struct trace *trace, struct task *task)
{
    vector_each (event, &trace->file->events)
        if (!trace->event && trace->units.count && (*event)->type == trace->units.pmu_type)
            trace->event = *event;
    trace->has_timestamps = trace->tick_rate.is_known;
    vector_each (unit, &trace->units)
        trace->has_timestamps &= unit->has_usable_timestamps;
    vector_each (schedule, &trace->schedules)
        (void)vector_sort_by_key(&schedule->switches);
    if (!trace->event) {
        vector_each (queue, &trace->queues)
            vector_each (buffer, &queue->buffers)
                trace->undecoded_bytes += buffer->size;
    } else if (cut_chunks(trace)) {
        share_out_ids(trace);
    }
    free_queues(trace);
    return task_ok(task);
}

int64_t trace_time_of_ticks(const struct trace *trace, uint64_t ticks)
{
    const struct tick_rate *rate = &trace->tick_rate;
    if (!rate->is_known || !ticks)
        return UNKNOWN;
    if (rate->wraps)
        ticks = rate->cycles + ((ticks - rate->cycles) & rate->mask);
    return (int64_t)(rate->zero + (uint64_t)((__uint128_t)ticks * rate->multiplier >> rate->shift));
}

int64_t trace_thread_at(const struct trace *trace, int64_t cpu, int64_t time)
{
    uint64_t key = cpu;
    const struct cpu_schedule *schedule = time == UNKNOWN ? NULL : map_get(&trace->schedules, &key);
    size_t count = schedule ? vector_count_up_to(&schedule->switches, time) : 0;
    return count ? schedule->switches.items[count - 1].tid : UNKNOWN;
}
