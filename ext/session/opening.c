#include "session/opening.h"

#include "counts/sample_counts.h"
#include "session/saved_profile.h"

#include <inttypes.h>

static bool open_elf_file(struct recording *recording, const char *path, struct task *task)
{
    const char *reason;
    struct image *image = image_open_lazily(path, &reason);
    if (!image)
        return task_fail(task, "%s: %s; give a complete program, library or vmlinux", path, reason);
    recording->arch = arch_of_elf(image->header.e_machine, image->address_size);
    if (!recording->file)
        recording->file = perf_file_empty(path, &image->stamp);
    struct dso *dso = dso_set_add(&recording->dsos, DSO_FILE, path, path_file_name(path));
    if (dso) {
        dso->build_id = image->build_id;
        dso->given_file = dso->path;
        dso->has_code = true;
    }
    recording->dsos.elf_file = dso;
    image_free(image);
    return task_ok(task);
}

static bool open_file(struct recording *recording, const char *path, struct task *task)
{
    struct build_id unused;
    if (is_saved_profile(path))
        return saved_profile_open(recording, path, task);
    if (image_read_build_id(path, &unused))
        return open_elf_file(recording, path, task);
    if (!recording->file)
        recording->file = perf_file_open(path, recording->options->partial, task);
    if (!recording->file)
        return false;
    recording->arch = arch_of_machine(recording->file->machine);
    return true;
}

// With `open_error`, it is an empty recording that stands in for an unreadable one.
static struct recording *create(const char *path, struct perf_file *file, const char *open_error,
                                struct options *options, struct binary_cache *cache, struct task *task)
{
    struct recording *recording = memory_zeroed(1, sizeof *recording);
    if (!recording)
        return NULL;
    *recording = (struct recording){.file = file,
                                    .arch = arch_of_machine(NULL),
                                    .threads = options->threads,
                                    .corrects_skid = options->skid,
                                    .has_inlined_frames = options->inlines,
                                    .selection = &options->selection,
                                    .generic_types = &options->generic,
                                    .dsos = {.options = &options->naming, .cache = cache},
                                    .options = options,
                                    .references = 1};
    options->references++;
    if (file)
        file->references++;
    if (open_error) {
        recording->open_error = pool_printable(&recording->pool, open_error);
        recording->file = perf_file_empty(path, &(struct file_stamp){0});
        recording->dsos.has_new_problems = true;
    }
    if (open_error || open_file(recording, path, task))
        recording->dsos.nowhere = dso_set_add(&recording->dsos, DSO_NOWHERE, NULL, NULL);
    if (!recording->dsos.nowhere || !task_ok(task)) {
        recording_release(recording);
        return NULL;
    }
    recording->dsos.file = recording->file;
    recording->dsos.arch = recording->arch;
    recording->cacheline_size = options->cacheline_size ? options->cacheline_size : recording->arch->cacheline_size;
    // A filter that cannot be applied is refused now, and not by the first query.
    bool is_filtered = options->selection.is_set && !open_error && !recording->saved && !recording->dsos.elf_file;
    if (is_filtered && !recording_timeline(recording, task)) {
        recording_release(recording);
        return NULL;
    }
    return recording;
}

// Damage must be found before any of its rows are given.
static bool is_sound(struct recording *recording, struct task *task)
{
    if (recording->saved)
        return recording->saved->check(recording->saved, task);
    return recording_rows(recording, &place_counts, task);
}

struct recording *recording_open(const char *path, struct perf_file *reopened, struct options *options,
                                 struct binary_cache *cache, struct task *task)
{
    struct recording *recording = create(path, reopened, NULL, options, cache, task);
    if (!options->keep_going || (recording && is_sound(recording, task)))
        return recording;
    recording_release(recording);
    if (task->status != TASK_FAILED || memory_failed())
        return NULL;
    task->status = TASK_RUNNING;
    return create(path, NULL, task->message, options, cache, task);
}

void recording_release(struct recording *recording)
{
    if (!recording || --recording->references)
        return;
    recording_free_contents(recording);
    if (recording->saved)
        recording->saved->close(recording->saved);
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
    return !recording->is_spoiled && dso_set_is_current(&recording->dsos) && recording_file_is_current(recording);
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
    if (recording->saved) {
        saved_profile_summarize(recording->saved, summary);
        return;
    }
    if (recording->dsos.elf_file) {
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
