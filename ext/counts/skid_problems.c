#include "counts/skid_problems.h"

#include "counts/code_entries.h"
#include "streams/sampler.h"

struct skid_totals {
    uint64_t inexact, masked;
    bool may_move;
};

static bool was_masked(struct recording *recording, const struct code_entry *entry, struct task *task)
{
    struct place *place = entry->key.mode == MODE_USER ? NULL : place_as_seen(entry->key.code, task);
    const struct event *event = recording->file->events.items[entry->key.event];
    return place && blame_samples(recording, event, place, true, &(struct route){0}, task).reason == &interrupts_masked;
}

static const char *skid_advice(struct recording *recording, const struct event *event, bool may_move, struct task *task)
{
    const struct event_skid *skid = recording->corrects_skid ? event_skid(recording, event, task) : NULL;
    LOCAL_TEXT(advice);
    text_add(&advice, "the ip and the line may be past the instruction that caused the event");
    if (!skid)
        text_add(&advice, ", and so may the type; leave out skid=0");
    else if (!may_move)
        text_add(&advice, ", and so may the type, since a memory sample is never moved");
    else if (skid->samples && __builtin_popcount(skid->stops) > 1)
        text_add(&advice, ", and the samples do not show how far, so fewer have a type; record for longer");
    else
        text_add(&advice, "; the types allow for that");
    const char *command = recording_sampler(recording)->precise_command;
    if (command)
        text_format(&advice, "; for exact samples use %s", command);
    return pool_printable(&recording->pool, text_string(&advice));
}

bool add_skid_problems(struct recording *recording, struct rows *problems, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &code_entries, task);
    struct skid_totals *totals AUTO_FREE = memory_zeroed(recording->file->events.count + 1, sizeof *totals);
    if (!entries || !totals)
        return false;
    rows_each (const struct code_entry, entry, entries) {
        totals[entry->key.event].inexact += entry->sums.samples - entry->sums.exact_samples;
        if (!entry->key.may_have_skidded)
            continue;
        totals[entry->key.event].may_move = true;
        if (was_masked(recording, entry, task))
            totals[entry->key.event].masked += entry->sums.samples;
        if (!task_continues(task, "following the code", -1))
            return false;
    }
    vector_each (item, &recording->file->events) {
        const struct event *event = *item;
        const struct skid_totals *total = &totals[event->index];
        if (total->inexact && event_nature(recording, event) != EVENT_NO_ACCESS)
            problems_add(problems, "skid", event->name, total->inexact,
                         skid_advice(recording, event, total->may_move, task));
        problems_add(problems, "interrupts masked", event->name, total->masked,
                     "they stand for code that ran earlier with interrupts masked, and landed where that ended; their "
                     "call stacks (-g) show who masked them");
    }
    return task_ok(task);
}
