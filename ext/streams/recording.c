#include "streams/recording.h"

#include "streams/selector.h"
#include "timeline/mappings.h"
#include "timeline/sideband.h"

void recording_free_contents(struct recording *recording)
{
    vector_each (memo, &recording->memos)
        if (memo->value)
            free(((struct rows *)memo->value)->items);
    map_free(&recording->memos);
    map_free(&recording->stacks);
    map_free(&recording->stacks_by_chain);
    map_free(&recording->announced);
    map_free(&recording->owner_findings);
    selector_free(recording->selector);
    timeline_free(recording->timeline);
    dso_set_free(&recording->dsos);
    pool_free(&recording->pool);
}

bool recording_may_have_trace(const struct recording *recording)
{
    vector_each (event, &recording->file->events)
        if ((*event)->type >= PERF_TYPE_MAX)
            return true;
    return false;
}

static bool traces_instructions(const struct event *event)
{
    return strstr(event->name, "etm") || strstr(event->name, "intel_pt") || same_text(event->pmu, "cs_etm") ||
           same_text(event->pmu, "intel_pt");
}

uint64_t recording_most_rows(const struct recording *recording)
{
    enum { SMALLEST_ROW = 24, COMPRESSION = 16, INSTRUCTIONS_PER_BYTE = 8 };
    const struct perf_file *file = recording->file;
    uint64_t size = source_size(&file->source) * (file->features[FEATURE_COMPRESSED].size ? COMPRESSION : 1);
    vector_each (event, &file->events)
        if (traces_instructions(*event))
            return size * INSTRUCTIONS_PER_BYTE;
    return size / SMALLEST_ROW;
}

struct timeline *recording_timeline(struct recording *recording, struct task *task)
{
    // A reading that failed has left dsos behind, so it is not repeated.
    if (recording->has_read_sideband)
        return recording->timeline;
    recording->has_read_sideband = true;
    recording->timeline = sideband_read(&recording->dsos, recording->threads, task);
    recording->dsos.has_new_problems = true;
    if (recording->timeline && !selector_prepare(recording, task)) {
        timeline_free(recording->timeline);
        recording->timeline = NULL;
    }
    return recording->timeline;
}

bool recording_add_static_layers(struct recording *recording, struct task *task)
{
    return recording_timeline(recording, task) && timeline_add_static_layers(recording->timeline, task);
}

bool resolver_open(struct resolver *resolver, struct recording *recording, struct task *task)
{
    if (!resolver->timeline && recording_timeline(recording, task))
        resolver_start(resolver, recording->timeline);
    return resolver->timeline;
}

const struct rows *recording_rows(struct recording *recording, const struct row_source *source, struct task *task)
{
    struct rows *rows = pointer_map_get(&recording->memos, (uintptr_t)source);
    if (rows || !(rows = arena_new(&recording->pool.arena, struct rows)))
        return rows;
    rows->row_size = source->row_size;
    if (source->build(recording, rows, task) && task_ok(task) &&
        pointer_map_set(&recording->memos, (uintptr_t)source, rows))
        return rows;
    free(rows->items);
    return NULL;
}

bool rows_append(struct rows *rows, const void *items, size_t count)
{
    if (rows->count + count > rows->capacity &&
        !vector_grow(&rows->items, &rows->capacity, rows->count + count, rows->row_size))
        return false;
    if (count)
        memcpy(rows->items + rows->count * rows->row_size, items, count * rows->row_size);
    rows->count += count;
    return true;
}
