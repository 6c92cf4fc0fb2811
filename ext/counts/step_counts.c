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

static void count_steps(struct sample_stream *stream, struct map *entries)
{
    struct shortcut *shortcuts AUTO_FREE = shortcuts_create();
    int64_t branch_cycles = 0;
    for (const struct trace_step *step; shortcuts && (step = sample_stream_next_step(stream));) {
        const struct trace_context *who = &step->context;
        const char *comm = resolve_comm(&stream->resolver, who->tid, who->moment);
        uint64_t context = hash_mix(who->address_space, (uintptr_t)comm);
        uint64_t shape = shape_of(step);
        struct shortcut *shortcut = shortcut_for(shortcuts, step->start, step->target, context + shape);
        if (!shortcut->position &&
            !(shortcut->position =
                  find_entry(entries, (struct step_key){context, step->start, step->target, shape}, step, comm)))
            return;
        struct step_tally *entry = (struct step_tally *)entries->items + shortcut->position - 1;
        entry->executions++;
        entry->cycles += step->cycles;
        branch_cycles += step->cycles;
        if (step_ends_in_branch(step)) {
            entry->branch_cycles += branch_cycles;
            branch_cycles = 0;
        }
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
