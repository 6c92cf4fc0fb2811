#include "counts/step_counts.h"

// A step counts as one wherever its binary is loaded, so that many processes make no more entries than one.
struct step_tally {
    struct step_key {
        struct location start, target;
        const uint8_t *code; // which a kernel may have changed
        const char *comm;
        uint64_t shape;
    } key;
    int64_t executions, cycles, branch_cycles;
    struct trace_step step;
};
ASSERT_KEY(struct step_key, start, target, code, comm, shape);

// What tells apart two steps that have one start and one target.
ALWAYS_INLINE uint64_t shape_of(const struct trace_step *step)
{
    return (step->next - step->start) << 40 | (uint64_t)step->count << 16 | step->kind << 8 | step->context.mode << 4 |
           step->begins << 1 | step->ends;
}

// Executions are added up here first, in a table that is small enough for the processor's cache.
struct recent_step {
    uint64_t start, target, context;
    uint32_t position; // of its entry, from 1
    uint32_t executions;
};

enum { RECENT_BITS = 14 };

struct step_counter {
    struct sample_stream *stream;
    struct map *entries;
    struct recent_step *recent;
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

static __attribute__((noinline)) size_t find_entry(struct step_counter *counter, const struct trace_step *step)
{
    struct resolver *resolver = &counter->stream->resolver;
    const struct trace_context *who = &step->context;
    const struct space *space = resolve_space(resolver, who->pid, who->moment);
    struct step_key key = {resolve_code(resolver, space, who->moment, who->mode, step->start),
                           step_location(resolver, step, step->target), step->code, counter->comm, shape_of(step)};
    size_t known = counter->entries->count;
    struct step_tally *entry = tally_put(struct step_tally, counter->entries, &key);
    if (counter->entries->count > known)
        entry->step = *step;
    return entry ? entry - (struct step_tally *)counter->entries->items + 1 : 0;
}

static struct step_tally *entry_of(const struct step_counter *counter, const struct recent_step *recent)
{
    return (struct step_tally *)counter->entries->items + recent->position - 1;
}

static void flush_step(struct step_counter *counter, struct recent_step *recent)
{
    if (recent->executions)
        entry_of(counter, recent)->executions += recent->executions;
    recent->executions = 0;
}

// False if memory runs out.
ALWAYS_INLINE bool count_step(struct step_counter *counter, const struct trace_step *step)
{
    note_context(counter, &step->context);
    uint64_t target = step->target, context = counter->context + shape_of(step);
    struct recent_step *recent = &counter->recent[pair_slot(step->start, target, context, RECENT_BITS)];
    if (recent->start != step->start || recent->target != target || recent->context != context) {
        flush_step(counter, recent);
        *recent = (struct recent_step){step->start, target, context, find_entry(counter, step)};
        if (!recent->position)
            return false;
    }
    if (++recent->executions == UINT32_MAX)
        flush_step(counter, recent);
    if (!step->cycles && !counter->branch_cycles)
        return true;
    entry_of(counter, recent)->cycles += step->cycles;
    counter->branch_cycles += step->cycles;
    if (step_ends_in_branch(step)) {
        entry_of(counter, recent)->branch_cycles += counter->branch_cycles;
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
    struct recent_step *recent AUTO_FREE = memory_zeroed(1 << RECENT_BITS, sizeof *recent);
    struct step_counter counter = {stream, entries, recent, .tid = -1, .address_space = UINT64_MAX};
    while (recent && trace_stream_read_steps(stream)) {
        const struct trace_steps *steps = &stream->traced->steps;
        if (steps->starts_stream)
            counter.branch_cycles = 0;
        for (const struct trace_step *step = steps->items, *end = step + steps->count; step < end; step++)
            if (stream->selector ? !count_selected_step(&counter, step) : !count_step(&counter, step))
                return;
    }
    for (size_t index = 0; recent && index < 1 << RECENT_BITS; index++)
        flush_step(&counter, &recent[index]);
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
    const struct decoded_trace *decoded = decode_once(recording, task);
    if (!decoded)
        return false;
    for (size_t index = 0; index < decoded->step_count; index++) {
        const struct step_tally *tally = &decoded->steps[index];
        rows_add(rows, (struct step_count){tally->step, tally->key.comm, tally->key.start, tally->executions,
                                           tally->cycles, tally->branch_cycles});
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
