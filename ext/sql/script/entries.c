#include "sql/script/entries.h"

#include "counts/tally.h"
#include "trace/decoder.h"

enum { RECENT_CHAINS = 1 << 15 };

struct entry_reading {
    struct script_entries *entries;
    struct recording *recording;
    uint64_t boundaries[MOST_THREADS + 2];
};

// One thread's own, so that threads do not write to one cache line.
struct part_reading {
    struct entry_part part;
    struct sample_stream stream;
    struct stack_reader stacks;
    callchain chain;
    // Most samples repeat a recent chain, which then need not be made into a stack again.
    struct chain_site {
        uint64_t hash;
        uint32_t site;
    } recent[RECENT_CHAINS];
};

// This and the next two give an index into the part's sites, which is of no use if the task failed.
static uint32_t site_of_leaf(struct part_reading *reading, bool has_chain)
{
    int64_t ip = reading->stream.sample.ip;
    struct location location = sample_location(&reading->stream);
    uint64_t key = hash_mix(hash_mix(hash_mix(has_chain, ip), (uintptr_t)location.dso), location.offset);
    struct entry_site *site = map_put(&reading->part.sites, &key);
    if (!site)
        return 0;
    *site = (struct entry_site){key, NULL, ip, location, has_chain};
    return site - reading->part.sites.items;
}

static uint32_t site_of_chain(struct part_reading *reading)
{
    struct chain_in_context chain = chain_without_key(&reading->stream, &reading->chain);
    if (!stack_reader_identify(&reading->stacks, &reading->stream.resolver, &chain))
        return site_of_leaf(reading, true);
    uint64_t key = reading->stacks.id;
    struct entry_site *site = map_put(&reading->part.sites, &key);
    if (!site)
        return 0;
    if (!site->stack)
        site->stack = stack_reader_keep(&reading->stacks);
    return site - reading->part.sites.items;
}

static uint32_t site_of_sample(struct part_reading *reading)
{
    struct sample_stream *stream = &reading->stream;
    const callchain *chain = &reading->chain;
    if (!callchain_read_with(stream, &reading->stacks.sites, &reading->chain))
        return site_of_leaf(reading, false);
    uint64_t meaning = hash_mix(sample_code_context(stream) + stream->sample.mode, stream->sample.ip);
    uint64_t hash = hash_mix(hash_bytes(chain->items, chain->count * sizeof *chain->items, 0), meaning);
    struct chain_site *recent = &reading->recent[hash % RECENT_CHAINS];
    if (recent->hash != hash)
        *recent = (struct chain_site){hash, site_of_chain(reading)};
    return recent->site;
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

static bool add_entry(struct part_reading *reading)
{
    struct entry_part *part = &reading->part;
    const struct sample *sample = &reading->stream.sample;
    struct head_key key = {sample->event, sample_comm(&reading->stream), sample->tid, sample->cpu};
    const struct entry_head *head = map_put(&part->heads, &key);
    if (!head)
        return false;
    struct script_entry entry = {sample->time, sample->period, head - part->heads.items, site_of_sample(reading),
                                 keep_details(part, sample)};
    return vector_push(&part->entries, entry);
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
        while (sample_stream_next(&reading->stream) && add_entry(reading))
            continue;
    stack_reader_close(&reading->stacks);
    sample_stream_close(&reading->stream);
    vector_free(&reading->chain);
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
