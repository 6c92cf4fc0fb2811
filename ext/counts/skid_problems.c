#include "counts/skid_problems.h"

#include "counts/sample_counts.h"

bool add_skid_problems(struct recording *recording, struct rows *problems, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &place_counts, task);
    uint64_t *inexact AUTO_FREE = memory_zeroed(recording->file->events.count + 1, sizeof *inexact);
    if (!counts || !inexact)
        return false;
    rows_each (const struct sample_count, count, counts)
        inexact[count->key.event->index] += count->sums.samples - count->sums.exact_samples;
    const char *command = recording->arch->precise_command;
    const char *advice = pool_format(
        &recording->pool,
        "the ip may be past the instruction that caused the event, and so may its type; for exact ones use %s",
        command ? command : "perf record -e page-faults -d");
    vector_each (event, &recording->file->events)
        problems_add(problems, "skid", (*event)->name, inexact[(*event)->index], advice);
    return true;
}
