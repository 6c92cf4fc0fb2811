#include "profile/tally.h"

enum { LEAST_CHECKPOINTS_PER_THREAD = 4 };

struct counting {
    struct recording *recording;
    const struct tally_kind *kind;
    struct tally *tally;
    size_t parts;
    struct map entries[MOST_THREADS];
};

static uint64_t boundary(const struct counting *counting, size_t part)
{
    const struct timeline *timeline = counting->recording->timeline;
    return !part ? 0
           : part == counting->parts
               ? UINT64_MAX
               : timeline->checkpoints.items[timeline->checkpoints.count * part / counting->parts];
}

static bool count_part(void *context, size_t part, struct task *task)
{
    struct counting *counting = context;
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open(&stream, counting->recording,
                       (struct slice){boundary(counting, part), boundary(counting, part + 1)}, task);
    // Local copies, so that threads do not write to one cache line.
    struct map entries = {0};
    struct arena arena = {0};
    if (resolver_open(&stream.resolver, counting->recording, task))
        counting->kind->count(&stream, &entries, &arena);
    counting->entries[part] = entries;
    counting->tally->arenas[part] = arena;
    return task_ok(task);
}

static void add_words(uint64_t *sums, const uint64_t *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += more[i];
}

void measures_add(struct measures *sums, const struct measures *more)
{
    add_words((uint64_t *)sums, (const uint64_t *)more, MEASURE_COUNT);
}

void *tally_add(struct map *entries, const struct tally_kind *kind, const void *entry)
{
    size_t before = entries->count;
    char *sum = map_find_or_add(entries, entry, kind->key_size, kind->entry_size);
    if (sum && entries->count > before)
        memcpy(sum, entry, kind->entry_size);
    else if (sum)
        add_words((uint64_t *)(sum + kind->key_size), (const uint64_t *)((const char *)entry + kind->key_size),
                  kind->measures);
    return sum;
}

bool tally_count(struct tally *tally, const struct tally_kind *kind, struct recording *recording, struct task *task)
{
    const struct timeline *timeline = recording_timeline(recording, task);
    if (!timeline)
        return false;
    struct counting counting = {
        recording, kind, tally, timeline->checkpoints.count / LEAST_CHECKPOINTS_PER_THREAD, {{0}}};
    if (counting.parts > (size_t)recording->options->threads)
        counting.parts = recording->options->threads;
    if (!counting.parts || kind->is_serial || !samples_are_independent(recording))
        counting.parts = 1;
    parallel_run(task, counting.parts, counting.parts, count_part, &counting);
    tally->entries = counting.entries[0];
    for (struct map *part = counting.entries + 1; part < counting.entries + counting.parts; part++) {
        for (size_t i = 0; i < part->count && task_ok(task); i++)
            tally_add(&tally->entries, kind, part->items + i * kind->entry_size);
        map_free(part);
    }
    return task_ok(task);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->entries);
    for (size_t i = 0; i < LENGTH(tally->arenas); i++)
        arena_free(&tally->arenas[i]);
}

bool tally_move_to_rows(struct tally *tally, struct rows *rows)
{
    *rows = (struct rows){tally->entries.items, tally->entries.count, tally->entries.capacity, rows->row_size};
    tally->entries.items = NULL;
    return true;
}
