#include "perfdata/outline.h"

#include "base/parallel.h"

enum { LEAST_SHARE = 1 << 20, GUESS_WINDOW = 256 << 10, CONVINCING_RECORDS = 3, LARGEST_GAP = 16 << 10 };

struct outlining {
    struct source *source;
    uint64_t starts[MOST_THREADS + 1];
    struct outline shares[MOST_THREADS];
    VECTOR(struct outlined_times) times[MOST_THREADS];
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

static void add_to_stretches(struct outline *share, struct stretch record)
{
    if (share->stretches.count && record.first - vector_last(&share->stretches)->stop < LARGEST_GAP)
        vector_last(&share->stretches)->stop = record.stop;
    else
        (void)vector_push(&share->stretches, record);
}

// Reads up to the next checkpoint. False if it meets compressed records.
static bool outline_slice(struct record_reader *reader, struct outline *share, struct outlined_times *found)
{
    const bool big_endian = reader->source->big_endian;
    const size_t time_distance = reader->source->time_distance;
    const uint64_t stop = reader->position + CHECKPOINT_DISTANCE;
    struct sample_times times = NO_SAMPLE_TIMES;
    for (struct record record; reader->position < stop && record_read(reader, &record);) {
        if (record.type == PERF_RECORD_SAMPLE) {
            sample_times_add(&times, sample_time_at(&record, time_distance, big_endian));
        } else if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2) {
            return false;
        } else if (record.type != RECORD_FINISHED_ROUND) {
            found->has_switches |= record_is_switch(&record);
            add_to_stretches(share, (struct stretch){record.position, reader->position});
        }
    }
    found->times = times;
    found->stop = reader->position;
    return true;
}

static bool outline_share(void *context, size_t index, struct task *task)
{
    struct outlining *outlining = context;
    struct outline *share = &outlining->shares[index];
    struct record_reader reader CLEANUP(record_reader_close);
    uint64_t stop = outlining->starts[index + 1];
    record_reader_open(&reader, outlining->source, outlining->starts[index], stop, task);
    reader.keeps_compressed = true;
    bool is_plain = true;
    while (is_plain && reader.position < stop && task_ok(task)) {
        struct outlined_times found = {reader.position};
        is_plain = outline_slice(&reader, share, &found);
        (void)vector_push(&share->checkpoints, found.key);
        (void)vector_push(&outlining->times[index], found);
    }
    outlining->is_confirmed[index] = is_plain && task_ok(task) && reader.position == stop;
    // After a wrong guess anything looks like damage. Real damage is met again by the one thread.
    if (task->status == TASK_FAILED)
        task->status = TASK_RUNNING;
    return task_ok(task);
}

static void keep_times(const struct outlining *outlining, size_t index)
{
    vector_each (found, &outlining->times[index]) {
        struct outlined_times *kept = map_put(&outlining->source->outlined_times, &found->key);
        if (kept)
            *kept = *found;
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
    for (size_t i = 0; i < count; i++)
        is_sound &= outlining.is_confirmed[i];
    for (size_t i = 0; i < count; i++) {
        vector_each (checkpoint, &outlining.shares[i].checkpoints)
            (void)vector_push(&outline->checkpoints, *checkpoint);
        vector_each (stretch, &outlining.shares[i].stretches)
            (void)vector_push(&outline->stretches, *stretch);
        if (is_sound && source->time_distance)
            keep_times(&outlining, i);
        vector_free(&outlining.times[i]);
        outline_free(&outlining.shares[i]);
    }
    if (!is_sound)
        outline_free(outline);
    return is_sound;
}
