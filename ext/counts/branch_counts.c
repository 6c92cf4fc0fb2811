#include "counts/branch_counts.h"

#include "counts/step_counts.h"

struct branch_tally {
    struct branch_key {
        struct location from, to;
        const char *comm;
        uint32_t event, kind;
    } key;
    uint64_t branches, predicted, mispredicted, cycles;
};
ASSERT_KEY(struct branch_key, from, to, comm, event, kind);

static struct location end_location(struct sample_stream *stream, uint64_t address)
{
    if (!address)
        return (struct location){0};
    return resolve_any_code(&stream->resolver, sample_space(stream), stream->sample.moment, address);
}

static __attribute__((noinline)) size_t find_entry(struct sample_stream *stream, struct map *entries,
                                                   struct branch_entry entry)
{
    struct branch_key key = {end_location(stream, entry.from), end_location(stream, entry.to), sample_comm(stream),
                             stream->sample.event->index, branch_entry_kind(&entry)};
    struct branch_tally *sums = tally_put(struct branch_tally, entries, &key);
    return sums ? sums - (struct branch_tally *)entries->items + 1 : 0;
}

static void count_branches(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    bool big_endian = stream->recording->file->source.big_endian;
    struct shortcut *shortcuts AUTO_FREE = shortcuts_create();
    while (shortcuts && sample_stream_next(stream)) {
        struct bytes branches = stream->sample.branches;
        uint64_t context = branches.size ? sample_code_context(stream) : 0;
        for (size_t left = branches.size / BRANCH_ENTRY_SIZE; left--;) {
            struct branch_entry entry = sample_branch(branches, left, big_endian);
            if (!entry.from && !entry.to)
                continue;
            struct shortcut *shortcut = shortcut_for(shortcuts, entry.from, entry.to,
                                                     context + (entry.type << 4 | (entry.flags & BRANCH_ABORTED)));
            if (!shortcut->position && !(shortcut->position = find_entry(stream, entries, entry)))
                return;
            struct branch_tally *sums = (struct branch_tally *)entries->items + shortcut->position - 1;
            sums->branches++;
            sums->predicted += (entry.flags & BRANCH_PREDICTED) != 0;
            sums->mispredicted += entry.flags & BRANCH_MISPREDICTED;
            sums->cycles += entry.cycles;
        }
    }
}

static const struct tally_kind by_ends = {TALLY_LAYOUT(struct branch_tally, branches, cycles), count_branches};

static bool add_traced_branches(struct recording *recording, struct map *entries, struct task *task)
{
    const struct rows *steps = recording_rows(recording, &step_counts, task);
    struct resolver resolver = {0};
    if (!steps || !resolver_open(&resolver, recording, task))
        return false;
    rows_each (const struct step_count, counted, steps) {
        const struct trace_step *step = &counted->step;
        struct branch_tally entry = {{.comm = counted->comm, .event = recording->timeline->trace->event->index},
                                     counted->executions};
        if (step->begins) {
            entry.key.to = step_location(&resolver, step, (int64_t)step->start);
            tally_add(entries, &by_ends, &entry);
        }
        if (step_ends_in_branch(step)) {
            entry.key.from = step_location(&resolver, step, (int64_t)step->last);
            entry.key.to = step_location(&resolver, step, step->target);
            entry.key.kind = step->kind;
            entry.cycles = counted->branch_cycles;
            tally_add(entries, &by_ends, &entry);
        }
    }
    return task_ok(task);
}

// NULL for an end that is not known, as where a trace starts or stops.
static struct place *end_at(struct location location)
{
    return location.dso ? place_at(location, PLACE_OF_CODE) : NULL;
}

static bool build_branch_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_TALLY(tally);
    LOCAL_TALLY(merged);
    if (!recording_has_branches(recording, task))
        return task_ok(task);
    if (!tally_count(&tally, &by_ends, recording, task))
        return false;
    rows_each (struct branch_tally, entry, &tally.entries) {
        entry->key.kind = branch_kind_at(entry->key.kind, end_at(entry->key.from), end_at(entry->key.to), task);
        if (!task_ok(task) || !tally_add(&merged.entries, &by_ends, entry))
            return false;
    }
    if (!add_traced_branches(recording, &merged.entries, task))
        return false;
    rows_each (const struct branch_tally, entry, &merged.entries) {
        const struct event *event = recording->file->events.items[entry->key.event];
        bool is_judged =
            entry->mispredicted || (entry->predicted && (event_prediction_flags(event) & BRANCH_PREDICTED));
        struct branch_count row = {event,
                                   entry->key.comm,
                                   end_at(entry->key.from),
                                   end_at(entry->key.to),
                                   branch_kind_name(entry->key.kind),
                                   (int64_t)entry->branches,
                                   is_judged ? (int64_t)entry->mispredicted : UNKNOWN,
                                   entry->cycles ? (int64_t)entry->cycles : UNKNOWN};
        if (!rows_add(rows, row))
            return false;
    }
    return true;
}

const struct row_source branch_counts = {sizeof(struct branch_count), build_branch_counts};
