#include "perfdata/outline.h"

#include "base/parallel.h"

enum { LEAST_SHARE = 1 << 20, GUESS_WINDOW = 256 << 10, CONVINCING_RECORDS = 3, LARGEST_GAP = 16 << 10 };

struct outlining {
    struct source *source;
    uint64_t starts[MOST_THREADS + 1];
    struct outline shares[MOST_THREADS];
    VECTOR(uint64_t) earliest[MOST_THREADS]; // after each checkpoint; 0 if it is not known
    bool is_confirmed[MOST_THREADS];
};

void outline_free(struct outline *outline)
{
    vector_free(&outline->checkpoints);
    vector_free(&outline->stretches);
}

// Whether records run from here to the end of the window.
static bool starts_records(const uint8_t *at, const uint8_t *end, bool big_endian)
{
    int count = 0;
    for (size_t size; end - at >= RECORD_HEADER_SIZE; at += size, count++) {
        size = load_u16(at + 6, big_endian);
        if (load_u32(at, big_endian) - 1 >= RECORD_TIME_CONV || size < RECORD_HEADER_SIZE || size % 8)
            return false;
        if (size > (size_t)(end - at))
            break;
    }
    return count >= CONVINCING_RECORDS;
}

// 0 if none is found.
static uint64_t guess_start(const struct source *source, uint64_t from)
{
    uint8_t *window AUTO_FREE = memory_resize(NULL, GUESS_WINDOW, 1);
    size_t size = window ? file_read_at(source->parts.items->descriptor, window, GUESS_WINDOW, from) : 0;
    for (size_t at = 0; at < size / 4; at += 4)
        if (load_u32(window + at, source->big_endian) == PERF_RECORD_SAMPLE &&
            starts_records(window + at, window + size, source->big_endian))
            return from + at;
    return 0;
}

static bool outline_share(void *context, size_t index, struct task *task)
{
    struct outlining *outlining = context;
    struct outline share = {0};
    struct record_reader reader CLEANUP(record_reader_close);
    uint64_t stop = outlining->starts[index + 1], next_checkpoint = 0;
    record_reader_open(&reader, outlining->source, outlining->starts[index], stop, task);
    reader.keeps_compressed = true;
    bool is_compressed = false, big_endian = outlining->source->big_endian;
    size_t time_distance = outlining->source->time_distance;
    uint64_t earliest = 0;
    for (struct record record; !is_compressed && record_read(&reader, &record);) {
        if (record.position >= next_checkpoint) {
            next_checkpoint = record.position + CHECKPOINT_DISTANCE;
            if (share.checkpoints.count)
                (void)vector_push(&outlining->earliest[index], earliest);
            (void)vector_push(&share.checkpoints, record.position);
            earliest = time_distance ? UINT64_MAX : 0;
        }
        if (record.type == PERF_RECORD_SAMPLE) {
            uint64_t time = sample_time_at(&record, time_distance, big_endian);
            if (time < earliest)
                earliest = time;
            continue;
        }
        if (record.type == RECORD_FINISHED_ROUND)
            continue;
        if (record_is_switch(&record))
            earliest = 0;
        is_compressed = record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;
        if (share.stretches.count && record.position - vector_last(&share.stretches)->stop < LARGEST_GAP)
            vector_last(&share.stretches)->stop = reader.position;
        else
            (void)vector_push(&share.stretches, (struct stretch){record.position, reader.position});
    }
    (void)vector_push(&outlining->earliest[index], earliest);
    outlining->shares[index] = share;
    outlining->is_confirmed[index] = !is_compressed && task_ok(task) && reader.position == stop;
    // After a wrong guess anything looks like damage. Real damage is met again by the one thread.
    if (task->status == TASK_FAILED)
        task->status = TASK_RUNNING;
    return task_ok(task);
}

static void keep_earliest_times(const struct outlining *outlining, size_t index)
{
    const __auto_type checkpoints = &outlining->shares[index].checkpoints;
    for (size_t i = 0; i < checkpoints->count && i < outlining->earliest[index].count; i++) {
        struct earliest_time found = {checkpoints->items[i], outlining->starts[index + 1],
                                      outlining->earliest[index].items[i]};
        if (i + 1 < checkpoints->count)
            found.stop = checkpoints->items[i + 1];
        struct earliest_time *kept = found.time ? map_put(&outlining->source->earliest_times, &found.key) : NULL;
        if (kept)
            *kept = found;
    }
}

bool outline_make(struct outline *outline, struct source *source, unsigned threads, struct task *task)
{
    const struct part *part = source->parts.items;
    if (source->parts.count != 1 || part->may_end_midway || part->expansion)
        return false;
    uint64_t size = part->end - part->start;
    size_t count = size / LEAST_SHARE < threads ? size / LEAST_SHARE : threads;
    struct outlining outlining = {source, {part->start}};
    outlining.starts[count] = part->end;
    bool is_sound = count > 1;
    for (size_t i = 1; i < count && is_sound; i++)
        is_sound = (outlining.starts[i] = guess_start(source, part->start + size * i / count / 8 * 8));
    is_sound = is_sound && parallel_run(task, count, count, outline_share, &outlining);
    for (size_t i = 0; i < count; i++) {
        is_sound &= outlining.is_confirmed[i];
        vector_each (checkpoint, &outlining.shares[i].checkpoints)
            (void)vector_push(&outline->checkpoints, *checkpoint);
        vector_each (stretch, &outlining.shares[i].stretches)
            (void)vector_push(&outline->stretches, *stretch);
        if (is_sound)
            keep_earliest_times(&outlining, i);
        vector_free(&outlining.earliest[i]);
        outline_free(&outlining.shares[i]);
    }
    if (!is_sound)
        outline_free(outline);
    return is_sound;
}
