#include "streams/recording.h"

#include "counts/sample_counts.h"
#include "symbols/dso.h"
#include "timeline/sideband.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <sys/utsname.h>

static bool has_times(const struct perf_file *file)
{
    vector_each (event, &file->events)
        if (!(*event)->has_sample_id || !((*event)->sample_type & PERF_SAMPLE_TIME))
            return false;
    return true;
}

static bool open_elf_file(struct recording *recording, const char *path, struct task *task)
{
    const char *reason;
    struct image *image = image_open(path, &reason);
    if (!image)
        return task_fail(task, "%s: %s; give a complete program, library or vmlinux", path, reason);
    recording->arch = arch_of_elf(image->header.e_machine, image->address_size);
    if (!recording->file)
        recording->file = perf_file_empty(path, &image->stamp);
    if (recording->file && (recording->only_dso = dso_create(recording, DSO_FILE, path, path_file_name(path)))) {
        recording->only_dso->build_id = image->build_id;
        recording->only_dso->given_file = recording->only_dso->path;
        recording->only_dso->has_code = true;
    }
    image_free(image);
    return task_ok(task);
}

static bool open_file(struct recording *recording, const char *path, struct task *task)
{
    struct build_id unused;
    if (image_read_build_id(path, &unused))
        return open_elf_file(recording, path, task);
    if (!recording->file && !(recording->file = perf_file_open(path, recording->options->partial, task)))
        return false;
    recording->arch = arch_of_machine(recording->file->machine);
    return true;
}

// With `open_error`, it is an empty recording that stands in for an unreadable one.
static struct recording *create(const char *path, struct perf_file *file, const char *open_error,
                                struct options *options, struct library *library, struct task *task)
{
    struct recording *recording = memory_zeroed(1, sizeof *recording);
    if (!recording)
        return NULL;
    *recording = (struct recording){
        .references = 1, .file = file, .options = options, .library = library, .arch = arch_of_machine(NULL)};
    options->references++;
    if (file)
        file->references++;
    if (open_error) {
        recording->open_error = pool_printable(&recording->pool, open_error);
        recording->file = perf_file_empty(path, &(struct file_stamp){0});
        recording->has_new_problems = true;
    }
    if ((!open_error && !open_file(recording, path, task)) || !task_ok(task) ||
        !(recording->nowhere = dso_create(recording, DSO_NOWHERE, NULL, NULL))) {
        recording_release(recording);
        return NULL;
    }
    recording->is_timed = has_times(recording->file);
    recording->cacheline_size = options->cacheline_size ? options->cacheline_size : recording->arch->cacheline_size;
    return recording;
}

struct recording *recording_open(const char *path, struct perf_file *reopened, struct options *options,
                                 struct library *library, struct task *task)
{
    struct recording *recording = create(path, reopened, NULL, options, library, task);
    // Damage must be found before any of its rows are given.
    if (!options->keep_going || (recording && recording_rows(recording, &place_counts, task)))
        return recording;
    recording_release(recording);
    if (task->status != TASK_FAILED || memory_failed())
        return NULL;
    task->status = TASK_RUNNING;
    return create(path, NULL, task->message, options, library, task);
}

void recording_release(struct recording *recording)
{
    if (!recording || --recording->references)
        return;
    vector_each (memo, &recording->memos)
        if (memo->value)
            free(((struct rows *)memo->value)->items);
    for (size_t i = 0; i < LENGTH(recording->places); i++)
        map_free(&recording->places[i]);
    map_free(&recording->memos);
    map_free(&recording->stacks);
    map_free(&recording->stacks_by_chain);
    map_free(&recording->announced);
    map_free(&recording->function_names);
    if (recording->trace)
        trace_free(recording->trace);
    if (recording->kcore)
        image_free(recording->kcore);
    timeline_free(recording->timeline);
    vector_each (dso, &recording->dsos)
        dso_close(*dso);
    vector_free(&recording->dsos);
    pool_free(&recording->pool);
    perf_file_release(recording->file);
    options_release(recording->options);
    free(recording);
}

bool recording_file_is_current(const struct recording *recording)
{
    const struct perf_file *file = recording->file;
    if (file->is_stream)
        return true;
    vector_each (part, &file->source.parts)
        if (!file_stamp_matches(&part->stamp, part->path))
            return false;
    return file_stamp_matches(&file->stamp, file->path);
}

bool recording_is_current(const struct recording *recording)
{
    vector_each (dso, &recording->dsos)
        if ((*dso)->program && !program_is_current((*dso)->program))
            return false;
    return !recording->is_spoiled && recording_file_is_current(recording);
}

bool recording_is_from_this_host(const struct recording *recording)
{
    struct utsname host;
    return !uname(&host) && same_text(recording->file->hostname, host.nodename) &&
           arch_can_run(arch_of_machine(host.machine), recording->arch);
}

bool recording_may_have_trace(const struct recording *recording)
{
    vector_each (event, &recording->file->events)
        if ((*event)->type >= PERF_TYPE_MAX)
            return true;
    return false;
}

bool recording_is_from_this_kernel(const struct recording *recording)
{
    struct utsname host;
    return recording_is_from_this_host(recording) && !uname(&host) &&
           same_text(recording->file->os_release, host.release);
}

uint64_t recording_most_rows(const struct recording *recording)
{
    enum { SMALLEST_ROW = 24, COMPRESSION = 16, INSTRUCTIONS_PER_BYTE = 8 };
    const struct perf_file *file = recording->file;
    uint64_t size = source_size(&file->source) * (file->features[FEATURE_COMPRESSED].size ? COMPRESSION : 1);
    vector_each (event, &file->events)
        if (strstr((*event)->name, "etm") || same_text((*event)->pmu, "cs_etm"))
            return size * INSTRUCTIONS_PER_BYTE;
    return size / SMALLEST_ROW;
}

void recording_summarize(const struct recording *recording, struct text *summary)
{
    enum { MOST_NAMED = 4 };
    const struct perf_file *file = recording->file;
    if (recording->open_error) {
        text_add(summary, recording->open_error);
        return;
    }
    text_add_printable(summary, path_file_name(file->path), strlen(path_file_name(file->path)));
    if (recording->only_dso) {
        text_format(summary, ": %s ELF file", recording->arch->name);
        return;
    }
    text_format(summary, ": %s, %" PRIu64 " bytes of records", file->machine ? file->machine : "unknown architecture",
                source_size(&file->source));
    for (size_t i = 0; i < file->events.count && i < MOST_NAMED; i++)
        text_format(summary, "%s%s", i ? ", " : "; ", file->events.items[i]->name);
    if (file->events.count > MOST_NAMED)
        text_format(summary, " and %zu more events", file->events.count - MOST_NAMED);
}

struct timeline *recording_timeline(struct recording *recording, struct task *task)
{
    if (recording->timeline)
        return recording->timeline;
    if (recording->trace || !(recording->trace = trace_create(recording->file)))
        return NULL;
    struct timeline *timeline = sideband_read(recording, task);
    if (!timeline || !trace_finish(recording->trace, task)) {
        timeline_free(timeline);
        return NULL;
    }
    recording->has_new_problems = true;
    return recording->timeline = timeline;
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
