#include "counts/tally.h"

#include "trace/decoder.h"

enum { LEAST_CHECKPOINTS_PER_THREAD = 4 };

struct counting {
    struct recording *recording;
    const struct tally_kind *kind;
    struct tally *tally;
    uint64_t boundaries[MOST_THREADS + 1];
    struct map entries[MOST_THREADS];
};

static bool count_part(void *context, size_t part, struct task *task)
{
    struct counting *counting = context;
    struct sample_stream stream CLEANUP(sample_stream_close);
    struct slice slice = {counting->boundaries[part], counting->boundaries[part + 1]};
    if (counting->kind->ignores_filters)
        sample_stream_open_unfiltered(&stream, counting->recording, slice, task);
    else
        sample_stream_open(&stream, counting->recording, slice, task);
    stream.context = counting->kind->context;
    // Local copies, so that threads do not write to one cache line.
    struct map entries = {0};
    struct arena arena = counting->tally->arenas[part];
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

void *tally_add(struct map *entries, const struct tally_kind *kind, const void *entry)
{
    size_t before = entries->count;
    char *sum = map_find_or_add(entries, entry, kind->key_size, kind->entry_size);
    if (sum && entries->count > before)
        memcpy(sum, entry, kind->entry_size);
    else if (sum)
        add_words((uint64_t *)(sum + kind->key_size), (const uint64_t *)((const char *)entry + kind->key_size),
                  kind->measures);
    if (sum && kind->merge && entries->count == before)
        kind->merge(sum, entry);
    return sum;
}

static bool count_parts(struct counting *counting, size_t parts, struct task *task)
{
    const struct tally_kind *kind = counting->kind;
    struct map *all = &counting->tally->entries;
    parallel_run(task, parts, parts, count_part, counting);
    for (struct map *part = counting->entries; part < counting->entries + parts; part++) {
        if (!all->items) {
            *all = *part;
            *part = (struct map){0};
        }
        for (size_t i = 0; i < part->count && task_ok(task); i += TALLY_BATCH)
            tally_add_batch(all, kind, part->items + i * kind->entry_size,
                            part->count - i < TALLY_BATCH ? part->count - i : TALLY_BATCH);
        map_free(part);
    }
    return task_ok(task);
}

static size_t part_count(const struct counting *counting, size_t most)
{
    size_t threads = counting->kind->is_serial ? 1 : counting->recording->threads;
    return !most ? 1 : most < threads ? most : threads;
}

static bool count_records(struct counting *counting, struct task *task)
{
    const struct recording *recording = counting->recording;
    const __auto_type checkpoints = &recording->timeline->checkpoints;
    size_t first = 0, count = checkpoints->count;
    const struct selector *selector = counting->kind->ignores_filters ? NULL : recording->selector;
    if (selector && selector->first_position) {
        first = numbers_count_up_to(checkpoints, selector->first_position - 1);
        count = numbers_count_up_to(checkpoints, selector->stop_position - 1) - first;
    }
    size_t parts = part_count(counting, samples_are_independent(recording) ? count / LEAST_CHECKPOINTS_PER_THREAD : 1);
    for (size_t part = 1; part < parts; part++)
        counting->boundaries[part] = checkpoints->items[first + count * part / parts];
    counting->boundaries[parts] = FIRST_TRACE_ID;
    return count_parts(counting, parts, task);
}

// Chunks have ids in proportion to their size, so parts with as many ids have as much to decode.
static bool count_trace(struct counting *counting, struct task *task)
{
    const __auto_type chunks = &counting->recording->timeline->trace->chunks;
    size_t parts = part_count(counting, chunks->count);
    const struct trace_chunk *chunk = chunks->items;
    for (size_t part = 0; part < parts; part++) {
        while (chunk != vector_last(chunks) &&
               (uint64_t)(chunk->first_id - FIRST_TRACE_ID) < FIRST_TRACE_ID / parts * part)
            chunk++;
        counting->boundaries[part] = chunk->first_id;
    }
    counting->boundaries[parts] = UINT64_MAX;
    return count_parts(counting, parts, task);
}

bool tally_count(struct tally *tally, const struct tally_kind *kind, struct recording *recording, struct task *task)
{
    struct counting counting = {recording, kind, tally};
    if (!recording_timeline(recording, task) || (!kind->is_of_trace_only && !count_records(&counting, task)))
        return false;
    enum trace_contents counted = kind->is_of_trace_only || kind->counts_steps ? TRACE_OF_ANYTHING : TRACE_OF_SAMPLES;
    return !trace_holds(recording->timeline->trace, counted) || count_trace(&counting, task);
}

struct ranked_entry {
    uint64_t rank;
    const struct location *entry;
};

// No dso's code is spread so widely that its offsets reach into the index. If it were, only speed would suffer.
static uint64_t rank_of(struct location code)
{
    enum { OFFSET_BITS = 33 };
    return (uint64_t)code.dso->index << OFFSET_BITS | (code.offset & low_bits(OFFSET_BITS));
}

bool tally_sort_by_code(struct tally *tally, size_t entry_size)
{
    LOCAL_VECTOR(struct ranked_entry, ranked);
    struct map sorted = {0};
    size_t count = tally->entries.count;
    if (!vector_reserve(&ranked, count))
        return false;
    for (; ranked.count < count; ranked.count++) {
        const struct location *code = (const struct location *)(tally->entries.items + ranked.count * entry_size);
        ranked.items[ranked.count] = (struct ranked_entry){rank_of(*code), code};
    }
    if (!vector_sort_by(&ranked, rank) || !vector_grow(&sorted.items, &sorted.capacity, count, entry_size))
        return false;
    vector_each (item, &ranked)
        memcpy(sorted.items + sorted.count++ * entry_size, item->entry, entry_size);
    map_free(&tally->entries);
    tally->entries = sorted;
    return true;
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
