#include "counts/step_counts.h"

struct step_tally {
    struct step_key {
        uint64_t context, start, target, shape;
    } key;
    int64_t executions, cycles, branch_cycles;
    struct trace_step step;
    const char *comm;
};
ASSERT_KEY(struct step_key, context, start, target, shape);

static __attribute__((noinline)) size_t find_entry(struct map *entries, struct step_key key,
                                                   const struct trace_step *step, const char *comm)
{
    struct step_tally *entry = tally_put(struct step_tally, entries, &key);
    if (entry && !entry->executions) {
        entry->step = *step;
        entry->comm = comm;
    }
    return entry ? entry - (struct step_tally *)entries->items + 1 : 0;
}

// What tells apart two steps that have one start and one target.
ALWAYS_INLINE uint64_t shape_of(const struct trace_step *step)
{
    return (step->next - step->start) << 40 | (uint64_t)step->count << 16 | step->kind << 8 | step->context.mode << 4 |
           step->begins << 1 | step->ends;
}

struct step_counter {
    struct sample_stream *stream;
    struct map *entries;
    struct shortcut *shortcuts;
    int64_t branch_cycles; // since the last branch

    // Those of the last step, and what follows from them.
    int64_t tid;
    uint64_t moment, address_space;
    const char *comm;
    uint64_t context;
};

ALWAYS_INLINE void note_context(struct step_counter *counter, const struct trace_context *who)
{
    if (who->moment == counter->moment && who->tid == counter->tid && who->address_space == counter->address_space)
        return;
    counter->tid = who->tid;
    counter->moment = who->moment;
    counter->address_space = who->address_space;
    counter->comm = resolve_comm(&counter->stream->resolver, who->tid, who->moment);
    counter->context = hash_mix(who->address_space, (uintptr_t)counter->comm);
}

// False if memory runs out.
ALWAYS_INLINE bool count_step(struct step_counter *counter, const struct trace_step *step)
{
    note_context(counter, &step->context);
    struct step_key key = {counter->context, step->start, step->target, shape_of(step)};
    struct shortcut *shortcut = shortcut_for(counter->shortcuts, key.start, key.target, key.context + key.shape);
    if (!shortcut->position)
        shortcut->position = find_entry(counter->entries, key, step, counter->comm);
    if (!shortcut->position)
        return false;
    struct step_tally *entry = (struct step_tally *)counter->entries->items + shortcut->position - 1;
    entry->executions++;
    if (!step->cycles && !counter->branch_cycles)
        return true;
    entry->cycles += step->cycles;
    counter->branch_cycles += step->cycles;
    if (step_ends_in_branch(step)) {
        entry->branch_cycles += counter->branch_cycles;
        counter->branch_cycles = 0;
    }
    return true;
}

// The start of a segment has a time of its own, so the filters may take it or its step without the other.
static bool count_selected_step(struct step_counter *counter, const struct trace_step *step)
{
    struct trace_step part = *step;
    part.begins = step->begins && trace_stream_selects(counter->stream, &step->context, step->start_time);
    if (trace_stream_selects(counter->stream, &step->context, step->context.time))
        return count_step(counter, &part);
    counter->branch_cycles = step_ends_in_branch(step) ? 0 : counter->branch_cycles + step->cycles;
    struct trace_step start = {.start = step->start,
                               .last = step->start,
                               .next = step->start,
                               .target = UNKNOWN,
                               .context = step->context,
                               .begins = true};
    return !part.begins || count_step(counter, &start);
}

static void count_steps(struct sample_stream *stream, struct map *entries)
{
    struct shortcut *shortcuts AUTO_FREE = shortcuts_create();
    struct step_counter counter = {stream, entries, shortcuts, .tid = -1, .address_space = UINT64_MAX};
    while (shortcuts && trace_stream_read_steps(stream)) {
        const struct trace_steps *steps = &stream->traced->steps;
        if (steps->starts_stream)
            counter.branch_cycles = 0;
        for (const struct trace_step *step = steps->items, *end = step + steps->count; step < end; step++)
            if (stream->selector ? !count_selected_step(&counter, step) : !count_step(&counter, step))
                return;
    }
}

// The gaps that all threads met.
struct shared_gaps {
    pthread_mutex_t lock;
    struct trace_gaps all;
};

static void count_trace(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    struct shared_gaps *shared = (struct shared_gaps *)stream->context;
    struct trace_gaps gaps = {0};
    stream->gaps = &gaps;
    count_steps(stream, entries);
    // A trace of samples has no steps, but may have gaps.
    while (sample_stream_next_traced(stream))
        continue;
    pthread_mutex_lock(&shared->lock);
    vector_each (gap, &gaps.counts) {
        struct gap_count *sum = map_put(&shared->all.counts, &gap->key);
        if (sum)
            sum->count += gap->count;
    }
    pthread_mutex_unlock(&shared->lock);
    map_free(&gaps.counts);
    stream->gaps = NULL;
}

struct location step_location(struct resolver *resolver, const struct trace_step *step, int64_t ip)
{
    const struct trace_context *who = &step->context;
    return ip == UNKNOWN ? (struct location){0}
                         : resolve_any_code(resolver, resolve_space(resolver, who->pid, who->moment), who->moment, ip);
}

// What the one decoding finds. The arrays are in the recording's pool.
struct decoded_trace {
    const struct step_tally *steps;
    const struct gap_count *gaps;
    size_t step_count, gap_count;
};

// The threads finish in any order.
static int compare_gaps(const void *a, const void *b)
{
    const struct gap_key *first = a, *second = b;
    const struct dso *first_dso = first->owner, *second_dso = second->owner;
    if (first->cause != second->cause)
        return COMPARE(first->cause, second->cause);
    if (!first_dso || !second_dso)
        return COMPARE(first_dso != NULL, second_dso != NULL);
    return COMPARE(first_dso->index, second_dso->index);
}

static bool build_decoded_trace(struct recording *recording, struct rows *rows, struct task *task)
{
    struct shared_gaps shared = {PTHREAD_MUTEX_INITIALIZER};
    struct tally_kind by_step = {TALLY_LAYOUT(struct step_tally, executions, branch_cycles), count_trace,
                                 .is_of_trace_only = true, .context = &shared};
    LOCAL_TALLY(steps);
    struct decoded_trace decoded = {0};
    if (tally_count(&steps, &by_step, recording, task)) {
        struct arena *arena = &recording->pool.arena;
        vector_sort(&shared.all.counts, compare_gaps);
        decoded.step_count = steps.entries.count;
        decoded.gap_count = shared.all.counts.count;
        decoded.steps = arena_copy(arena, steps.entries.items, decoded.step_count * sizeof *decoded.steps);
        decoded.gaps = arena_copy(arena, shared.all.counts.items, decoded.gap_count * sizeof *decoded.gaps);
    }
    map_free(&shared.all.counts);
    return task_ok(task) && rows_add(rows, decoded);
}

static const struct decoded_trace *decode_once(struct recording *recording, struct task *task)
{
    static const struct row_source source = {sizeof(struct decoded_trace), build_decoded_trace};
    const struct rows *rows = recording_rows(recording, &source, task);
    return rows ? (const struct decoded_trace *)rows->items : NULL;
}

static bool build_step_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    if (!recording_trace(recording, TRACE_OF_STEPS, task))
        return task_ok(task);
    struct resolver resolver = {0};
    const struct decoded_trace *decoded = decode_once(recording, task);
    if (!decoded || !resolver_open(&resolver, recording, task))
        return false;
    for (size_t index = 0; index < decoded->step_count; index++) {
        const struct step_tally *tally = &decoded->steps[index];
        const struct trace_context *who = &tally->step.context;
        struct location start = resolve_code(&resolver, resolve_space(&resolver, who->pid, who->moment), who->moment,
                                             who->mode, tally->step.start);
        rows_add(rows, (struct step_count){tally->step, tally->comm, start, tally->executions, tally->cycles,
                                           tally->branch_cycles});
    }
    return true;
}

static bool build_gap_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct decoded_trace *decoded = decode_once(recording, task);
    return decoded && rows_append(rows, decoded->gaps, decoded->gap_count);
}

const struct row_source step_counts = {sizeof(struct step_count), build_step_counts};
const struct row_source gap_counts = {sizeof(struct gap_count), build_gap_counts};
