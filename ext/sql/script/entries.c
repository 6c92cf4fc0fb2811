#include "sql/script/entries.h"

#include "trace/decoder.h"

// Most samples are where a recent one was, and its site is remembered by a hash. Samples are taken in batches, so that
// the cache misses of looking there overlap.
enum { REMEMBERED_SITES = 1 << 16, BATCH_SIZE = 16 };

struct entry_reading {
    struct script_entries *entries;
    struct recording *recording;
    uint64_t boundaries[MOST_THREADS + 2];
};

struct pending_entry {
    struct script_entry entry; // but for its site
    uint64_t hash;
    int64_t ip;
    bool has_chain;
    struct chain_in_context context;
    callchain chain;
};

// One thread's own, so that threads do not write to one cache line.
struct part_reading {
    struct entry_part part;
    struct sample_stream stream;
    struct stack_reader stacks;
    struct pending_entry batch[BATCH_SIZE];
    struct remembered_site {
        uint64_t hash;
        uint32_t site;
    } remembered[REMEMBERED_SITES];
};

static struct entry_site *site_of_leaf(struct part_reading *reading, const struct pending_entry *pending)
{
    const struct chain_in_context *context = &pending->context;
    struct location location =
        resolve_code(&reading->stream.resolver, context->space, context->moment, context->mode, pending->ip);
    uint64_t key =
        hash_mix(hash_mix(hash_mix(pending->has_chain, pending->ip), (uintptr_t)location.dso), location.offset);
    struct entry_site *site = map_put(&reading->part.sites, &key);
    if (site)
        *site = (struct entry_site){key, NULL, pending->ip, location, pending->has_chain};
    return site;
}

// NULL when memory runs out.
static struct entry_site *find_site(struct part_reading *reading, const struct pending_entry *pending)
{
    if (!pending->has_chain || !stack_reader_identify(&reading->stacks, &reading->stream.resolver, &pending->context))
        return site_of_leaf(reading, pending);
    uint64_t key = reading->stacks.id;
    struct entry_site *site = map_put(&reading->part.sites, &key);
    if (site && !site->stack)
        site->stack = stack_reader_keep(&reading->stacks);
    return site;
}

static bool finish_entry(struct part_reading *reading, struct pending_entry *pending)
{
    struct remembered_site *remembered = &reading->remembered[pending->hash % REMEMBERED_SITES];
    if (remembered->hash != pending->hash) {
        const struct entry_site *site = find_site(reading, pending);
        if (!site)
            return false;
        *remembered = (struct remembered_site){pending->hash, site - reading->part.sites.items};
    }
    pending->entry.site = remembered->site;
    return vector_push(&reading->part.entries, pending->entry);
}

static const struct entry_details *keep_details(struct entry_part *part, const struct sample *sample)
{
    const uint64_t memory_fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE;
    const struct event *event = sample->event;
    struct entry_details details = {
        {0}, sample->data_address, sample->data_src, sample->weight, sample->instruction_latency, sample->third_weight};
    if (event->type == PERF_TYPE_TRACEPOINT && sample->raw.size)
        details.raw = (struct bytes){arena_copy(&part->arena, sample->raw.data, sample->raw.size), sample->raw.size};
    else if (event->type != PERF_TYPE_RAW || !(event->sample_type & memory_fields))
        return NULL;
    return arena_copy(&part->arena, &details, sizeof details);
}

static bool start_entry(struct part_reading *reading, struct pending_entry *pending)
{
    struct entry_part *part = &reading->part;
    struct sample_stream *stream = &reading->stream;
    const struct sample *sample = &stream->sample;
    pending->ip = sample->ip;
    pending->has_chain = callchain_read_with(stream, &reading->stacks.sites, &pending->chain);
    pending->context = chain_without_key(stream, &pending->chain);
    pending->hash = hash_mix(chain_quick_hash(&stream->resolver, &pending->context) + pending->has_chain, sample->ip);
    __builtin_prefetch(&reading->remembered[pending->hash % REMEMBERED_SITES]);

    struct head_key key = {sample->event, sample_comm(stream), sample->tid, sample->cpu};
    const struct entry_head *head = map_put(&part->heads, &key);
    if (!head)
        return false;
    pending->entry = (struct script_entry){sample->time, sample->period, head - part->heads.items,
                                           .details = keep_details(part, sample)};
    return true;
}

// False after the last, and on an error.
static bool read_batch(struct part_reading *reading)
{
    size_t count = 0;
    while (count < BATCH_SIZE && sample_stream_next(&reading->stream) && start_entry(reading, &reading->batch[count]))
        count++;
    for (size_t i = 0; i < count; i++)
        if (!finish_entry(reading, &reading->batch[i]))
            return false;
    return count == BATCH_SIZE;
}

static bool read_part(void *context, size_t index, struct task *task)
{
    const struct entry_reading *whole = context;
    struct part_reading *reading AUTO_FREE = memory_zeroed(1, sizeof *reading);
    if (!reading)
        return false;
    struct slice slice = {whole->boundaries[index], whole->boundaries[index + 1]};
    sample_stream_open(&reading->stream, whole->recording, slice, task);
    stack_reader_open(&reading->stacks, &reading->stream);
    if (resolver_open(&reading->stream.resolver, whole->recording, task))
        while (read_batch(reading))
            continue;
    stack_reader_close(&reading->stacks);
    sample_stream_close(&reading->stream);
    for (size_t i = 0; i < BATCH_SIZE; i++)
        vector_free(&reading->batch[i].chain);
    whole->entries->parts[index] = reading->part;
    return task_ok(task) && vector_sort_by(&reading->part.entries, time);
}

bool script_entries_read(struct script_entries *entries, struct recording *recording, struct task *task)
{
    const struct timeline *timeline = recording_timeline(recording, task);
    if (!timeline)
        return false;
    size_t checkpoints = timeline->checkpoints.count;
    size_t parts = !samples_are_independent(recording) || checkpoints < recording->threads ? 1 : recording->threads;
    struct entry_reading reading = {entries, recording};
    for (size_t part = 1; part < parts; part++)
        reading.boundaries[part] = timeline->checkpoints.items[checkpoints * part / parts];
    reading.boundaries[parts] = FIRST_TRACE_ID;
    reading.boundaries[parts + 1] = UINT64_MAX;
    entries->part_count = parts + 1;
    if (!parallel_run(task, parts, parts, read_part, &reading))
        return false;
    return !trace_holds(timeline->trace, TRACE_OF_SAMPLES) || read_part(&reading, parts, task);
}

// Where times tie, the file's order decides.
struct entry_part *script_entries_earliest(struct script_entries *entries)
{
    struct entry_part *earliest = NULL;
    for (struct entry_part *part = entries->parts; part < entries->parts + entries->part_count; part++) {
        if (part->next == part->entries.count)
            continue;
        if (!earliest || part->entries.items[part->next].time < earliest->entries.items[earliest->next].time)
            earliest = part;
    }
    return earliest;
}

void script_entries_free(struct script_entries *entries)
{
    for (struct entry_part *part = entries->parts; part < entries->parts + entries->part_count; part++) {
        vector_free(&part->entries);
        map_free(&part->heads);
        map_free(&part->sites);
        arena_free(&part->arena);
    }
}
