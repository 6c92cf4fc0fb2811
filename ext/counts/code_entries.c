#include "counts/code_entries.h"

#include "counts/step_counts.h"
#include "streams/sample_run.h"

// What holds for all the samples of an event.
struct event_facts {
    const struct event *event;
    enum event_nature nature;
    bool is_always_exact;
};

enum { RECENT_EVENTS = 8 };

// `recent` has RECENT_EVENTS items, which start out zeroed.
ALWAYS_INLINE struct code_entry code_entry_of(struct sample_stream *stream, struct event_facts *recent)
{
    const struct recording *recording = stream->recording;
    const struct sample *sample = &stream->sample;
    const struct event *event = sample->event;
    struct event_facts *facts = &recent[(uint64_t)event->index % RECENT_EVENTS];
    if (facts->event != event)
        *facts = (struct event_facts){event, event_nature(recording, event), event_is_always_exact(recording, event)};
    bool is_exact = facts->is_always_exact || sample->has_exact_ip;
    struct code_entry entry = {{sample_location(stream), sample_comm(stream), event->index, sample->mode,
                                sample_may_have_skidded(sample, facts->nature, is_exact)}};
    measures_count(&entry.sums, sample, is_exact);
    return entry;
}

static const struct tally_kind by_code, by_detail, by_stack;

// Adds entries for the run that the stream's sample begins, whose own entry is the last of `count`. Gives the new
// count.
ALWAYS_INLINE size_t add_run(struct sample_stream *stream, struct code_entry *batch, size_t count)
{
    struct sample_run run;
    if (!sample_run_start(&run, stream))
        return count;
    const struct code_entry first = batch[count - 1];
    const struct space *space = sample_space(stream);
    for (; count < TALLY_BATCH && sample_run_next(&run); count++) {
        batch[count] = first;
        batch[count].key.code = resolve_code(&stream->resolver, space, run.time, first.key.mode, run.ip);
        batch[count].sums.period = run.period;
    }
    sample_run_finish(&run, stream);
    return count;
}

static void count_by_code(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    struct event_facts recent[RECENT_EVENTS] = {{0}};
    struct code_entry batch[TALLY_BATCH];
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH;) {
        for (count = 0; count < TALLY_BATCH && sample_stream_next(stream); count = add_run(stream, batch, count + 1))
            batch[count] = code_entry_of(stream, recent);
        if (!tally_add_batch(entries, &by_code, batch, count))
            return;
    }
}

ALWAYS_INLINE struct detailed_entry detailed_entry_of(struct sample_stream *stream, struct event_facts *recent)
{
    const route_requests *requests = stream->context;
    struct code_entry plain = code_entry_of(stream, recent);
    struct data_access access = sample_data_access(stream);
    struct detailed_entry entry = {{plain.key, access.data}, plain.sums};
    entry.key.code.is_fetch = access.is_fetch;
    struct route_request_key key = {plain.key.code, plain.key.event};
    const struct route_request *request = plain.key.may_have_skidded ? map_get(requests, &key) : NULL;
    if (request && request->wants_route)
        entry.key.route = sample_route(stream, request->starts_function);
    return entry;
}

static void count_by_detail(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    struct event_facts recent[RECENT_EVENTS] = {{0}};
    struct detailed_entry batch[TALLY_BATCH];
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH;) {
        for (count = 0; count < TALLY_BATCH && sample_stream_next(stream); count++)
            batch[count] = detailed_entry_of(stream, recent);
        if (!tally_add_batch(entries, &by_detail, batch, count))
            return;
    }
}

static void count_by_stack(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    const route_requests *requests = stream->context;
    struct event_facts recent[RECENT_EVENTS] = {{0}};
    callchain chain AUTO_FREE = {0};
    while (sample_stream_next(stream)) {
        struct detailed_entry detailed = detailed_entry_of(stream, recent);
        struct stacked_entry entry = {{detailed.key}, detailed.sums};
        struct route_request_key key = {detailed.key.code.code, detailed.key.code.event};
        const struct route_request *request = map_get(requests, &key);
        if (request && request->wants_stack && callchain_read(stream, &chain)) {
            entry.chain = chain_of_sample(stream, &chain);
            entry.key.chain = entry.chain.key;
        }
        size_t known = entries->count;
        struct stacked_entry *sum = tally_add(entries, &by_stack, &entry);
        if (!sum)
            return;
        if (entries->count > known && entry.chain.count)
            sum->chain.entries = arena_copy(arena, chain.items, chain.count * sizeof *chain.items);
    }
}

static const struct tally_kind by_stack = {TALLY_LAYOUT(struct stacked_entry, sums, sums), count_by_stack};
static const struct tally_kind by_code = {TALLY_LAYOUT(struct code_entry, sums, sums), count_by_code};
static const struct tally_kind by_detail = {TALLY_LAYOUT(struct detailed_entry, sums, sums), count_by_detail};

// Each distinct run of traced instructions is taken apart once.
static bool count_all(struct tally *tally, const struct tally_kind *kind, struct recording *recording,
                      struct task *task)
{
    const struct rows *steps = recording_rows(recording, &step_counts, task);
    if (!steps || !tally_count(tally, kind, recording, task))
        return false;
    rows_each (const struct step_count, counted, steps) {
        const struct trace_step *step = &counted->step;
        struct measures sums = {counted->executions, counted->executions, counted->executions};
        for (uint64_t ip = step->start; ip != step->next; ip = step_instruction_after(step, ip)) {
            struct code_key key = {{counted->start.dso, counted->start.offset + (ip - step->start)},
                                   counted->comm,
                                   recording->timeline->trace->event->index,
                                   step->context.mode};
            struct code_entry plain = {key, sums};
            struct detailed_entry detailed = {{key}, sums};
            struct stacked_entry stacked = {{{key}}, sums};
            const void *entry = &stacked;
            if (kind->count == count_by_code)
                entry = &plain;
            else if (kind->count == count_by_detail)
                entry = &detailed;
            if (!tally_add(&tally->entries, kind, entry))
                return false;
        }
        if (!task_continues(task, "counting instructions", -1))
            return false;
    }
    return true;
}

static bool read_symbols(struct recording *recording, const struct rows *entries, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads};
    const struct dso *last = NULL;
    rows_each (const struct code_entry, entry, entries) {
        if (entry->key.code.dso != last && !preparation_add(&preparation, entry->key.code.dso, NULL, task))
            break;
        last = entry->key.code.dso;
    }
    return preparation_run(&preparation, task);
}

static bool list_in_order(struct tally *tally, struct rows *rows)
{
    return tally_sort_by_code(tally, rows->row_size) && tally_move_to_rows(tally, rows);
}

static bool build_code_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_TALLY(tally);
    return count_all(&tally, &by_code, recording, task) && list_in_order(&tally, rows) &&
           read_symbols(recording, rows, task);
}

const struct row_source code_entries = {sizeof(struct code_entry), build_code_entries};

static bool build_unfiltered_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_TALLY(tally);
    struct tally_kind kind = by_code;
    kind.ignores_filters = true;
    return tally_count(&tally, &kind, recording, task) && list_in_order(&tally, rows) &&
           read_symbols(recording, rows, task);
}

const struct rows *unfiltered_code_entries(struct recording *recording, struct task *task)
{
    static const struct row_source unfiltered = {sizeof(struct code_entry), build_unfiltered_entries};
    return recording_rows(recording, recording->selection->is_set ? &unfiltered : &code_entries, task);
}

static bool count_requested(struct tally *tally, struct tally_kind kind, const route_requests *requests,
                            struct recording *recording, struct task *task)
{
    kind.context = requests;
    if (recording_has_data_addresses(recording, task) && !recording_add_static_layers(recording, task))
        return false;
    return count_all(tally, &kind, recording, task) && tally_sort_by_code(tally, kind.entry_size);
}

bool count_detailed_entries(struct tally *tally, const route_requests *requests, struct recording *recording,
                            struct task *task)
{
    return count_requested(tally, by_detail, requests, recording, task);
}

bool count_stacked_entries(struct tally *tally, const route_requests *requests, struct recording *recording,
                           struct task *task)
{
    struct tally_kind kind = by_stack;
    kind.is_serial = recording_needs_unwinding(recording);
    return count_requested(tally, kind, requests, recording, task);
}
