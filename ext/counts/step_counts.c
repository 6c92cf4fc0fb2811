#include "counts/step_counts.h"

// A gap is counted with the steps, so that the trace is decoded once. Its context is 0.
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

static void count_steps(struct sample_stream *stream, struct map *entries)
{
    struct shortcut *shortcuts AUTO_FREE = shortcuts_create();
    int64_t branch_cycles = 0;
    for (const struct trace_step *step; shortcuts && (step = sample_stream_next_step(stream));) {
        const struct trace_context *who = &step->context;
        const char *comm = resolve_comm(&stream->resolver, who->tid, who->moment);
        uint64_t context = hash_mix(who->address_space, (uintptr_t)comm) | 1;
        uint64_t shape = (uint64_t)step->count << 16 | step->kind << 8 | who->mode << 4 | step->isa << 2 |
                         step->begins << 1 | step->ends;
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

static void count_trace(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    count_steps(stream, entries);
    while (sample_stream_next_traced(stream))
        ;
    if (!stream->traced)
        return;
    vector_each (gap, &stream->traced->gaps.counts) {
        struct step_key key = {.start = gap->key.cause,
                               .target = gap->key.owner ? ((struct dso *)gap->key.owner)->index + 1 : 0};
        struct step_tally *entry = tally_put(struct step_tally, entries, &key);
        if (entry)
            entry->executions += gap->count;
    }
}

static bool build_step_tallies(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind by_step = {TALLY_LAYOUT(struct step_tally, executions, branch_cycles), count_trace,
                                              .is_of_trace_only = true};
    LOCAL_TALLY(tally);
    return tally_count(&tally, &by_step, recording, task) && tally_move_to_rows(&tally, rows);
}

static const struct row_source step_tallies = {sizeof(struct step_tally), build_step_tallies};

struct location step_location(struct resolver *resolver, const struct trace_step *step, int64_t ip)
{
    const struct trace_context *who = &step->context;
    return ip == UNKNOWN ? (struct location){0}
                         : resolve_any_code(resolver, resolve_space(resolver, who->pid, who->moment), who->moment, ip);
}

static bool build_step_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct resolver resolver = {0};
    const struct rows *tallies =
        recording_trace(recording, AUXTRACE_CORESIGHT, task) ? recording_rows(recording, &step_tallies, task) : NULL;
    if (!tallies || !resolver_open(&resolver, recording, task))
        return task_ok(task);
    rows_each (const struct step_tally, tally, tallies) {
        if (!tally->key.context)
            continue;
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
    const struct rows *tallies = recording_rows(recording, &step_tallies, task);
    if (!tallies)
        return false;
    rows_each (const struct step_tally, tally, tallies)
        if (!tally->key.context)
            rows_add(rows,
                     (struct gap_count){{tally->key.start,
                                         tally->key.target ? recording->dsos.all.items[tally->key.target - 1] : NULL},
                                        tally->executions});
    return true;
}

const struct row_source step_counts = {sizeof(struct step_count), build_step_counts};
const struct row_source gap_counts = {sizeof(struct gap_count), build_gap_counts};
