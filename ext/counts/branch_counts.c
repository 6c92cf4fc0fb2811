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

// Most entries of a stack repeat a recent one but for their cycles. Those are added up in a small table, in one word
// whose high bits count them, and go into the tally when another takes their slot.
enum { SLOT_BITS = 13, CYCLE_BITS = 40, MOST_BETWEEN_FLUSHES = 1 << 23 };

struct recent_branches {
    struct recent_branch {
        uint64_t from, to, context, sums;
    } slots[1 << SLOT_BITS];
    struct branch_home {
        uint32_t position; // in the tally, from 1; 0 for an empty entry
        uint32_t flags;
    } homes[1 << SLOT_BITS];
    size_t unflushed;
    struct map *entries;
};

static void flush_slot(struct recent_branches *recent, size_t index)
{
    const struct branch_home *home = &recent->homes[index];
    uint64_t count = recent->slots[index].sums >> CYCLE_BITS;
    if (home->position) {
        struct branch_tally *sums = (struct branch_tally *)recent->entries->items + home->position - 1;
        sums->branches += count;
        sums->predicted += home->flags & BRANCH_PREDICTED ? count : 0;
        sums->mispredicted += home->flags & BRANCH_MISPREDICTED ? count : 0;
        sums->cycles += recent->slots[index].sums & low_bits(CYCLE_BITS);
    }
    recent->slots[index].sums = 0;
}

static void flush_all(struct recent_branches *recent)
{
    for (size_t index = 0; index < LENGTH(recent->slots); index++)
        if (recent->homes[index].position)
            flush_slot(recent, index);
    recent->unflushed = 0;
}

static __attribute__((noinline)) void replace_slot(struct recent_branches *recent, size_t index,
                                                   struct sample_stream *stream, size_t entry_index, uint64_t context)
{
    struct branch_entry entry =
        sample_branch(stream->sample.branches, entry_index, stream->recording->file->source.big_endian);
    flush_slot(recent, index);
    recent->slots[index] = (struct recent_branch){entry.from, entry.to, context};
    recent->homes[index] = (struct branch_home){.flags = entry.flags};
    if (!entry.from && !entry.to)
        return;
    struct branch_key key = {end_location(stream, entry.from), end_location(stream, entry.to), sample_comm(stream),
                             stream->sample.event->index, branch_entry_kind(&entry)};
    struct branch_tally *sums = tally_put(struct branch_tally, recent->entries, &key);
    if (sums)
        recent->homes[index].position = sums - (struct branch_tally *)recent->entries->items + 1;
}

ALWAYS_INLINE void count_stack(struct recent_branches *recent, struct sample_stream *stream, bool big_endian)
{
    struct bytes branches = stream->sample.branches;
    uint64_t sample_context = sample_code_context(stream);
    for (size_t left = branches.size / BRANCH_ENTRY_SIZE; left--;) {
        struct branch_entry entry = sample_branch(branches, left, big_endian);
        uint64_t context = sample_context + ((uint64_t)(entry.type << 4 | entry.flags) << 48);
        size_t index = pair_slot(entry.from, entry.to, context, SLOT_BITS);
        struct recent_branch *slot = &recent->slots[index];
        if (slot->from != entry.from || slot->to != entry.to || slot->context != context)
            replace_slot(recent, index, stream, left, context);
        slot->sums += 1ULL << CYCLE_BITS | entry.cycles;
    }
    recent->unflushed += branches.size / BRANCH_ENTRY_SIZE;
}

static void count_branches(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    bool big_endian = stream->recording->file->source.big_endian;
    struct recent_branches *recent AUTO_FREE = memory_zeroed(1, sizeof *recent);
    if (!recent)
        return;
    recent->entries = entries;
    while (sample_stream_next(stream)) {
        if (!stream->sample.branches.size)
            continue;
        // Each byte order gets a loop of its own.
        if (big_endian)
            count_stack(recent, stream, true);
        else
            count_stack(recent, stream, false);
        if (recent->unflushed >= MOST_BETWEEN_FLUSHES)
            flush_all(recent);
    }
    flush_all(recent);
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
