#include "session/options.h"

#include "base/parallel.h"

#include <errno.h>

enum option_type { FILTER, TEXT, TYPE_LIST, FILE_PATH, FOLDER, FOLDER_LIST, NUMBER, POWER_OF_TWO };

static const struct option {
    const char *key;
    enum option_type type;
    size_t offset; // for a filter, its enum selection_key
    long least, most;
} known[] = {
    {"symfs", FOLDER, offsetof(struct options, naming.search.symfs), 0, 0},
    {"vmlinux", FILE_PATH, offsetof(struct options, naming.vmlinux), 0, 0},
    {"kallsyms", FILE_PATH, offsetof(struct options, naming.kallsyms), 0, 0},
    {"guest_kallsyms", FILE_PATH, offsetof(struct options, naming.guest_kallsyms), 0, 0},
    {"buildid_dir", FOLDER, offsetof(struct options, naming.search.buildid_dir), 0, 0},
    {"binaries", FOLDER_LIST, 0, 0, 0},
    {"name", TEXT, offsetof(struct options, name), 0, 0},
    {"generic", TYPE_LIST, 0, 0, 0},
    {"source_prefix", TEXT, offsetof(struct options, naming.source_prefix), 0, 0},
    {"cacheline_size", POWER_OF_TWO, offsetof(struct options, cacheline_size), 8, 4096},
    {"partial", NUMBER, offsetof(struct options, partial), 0, 1},
    {"debuginfod", NUMBER, offsetof(struct options, debuginfod), 0, 1},
    {"keep_going", NUMBER, offsetof(struct options, keep_going), 0, 1},
    {"skid", NUMBER, offsetof(struct options, skid), 0, 1},
    {"inline", NUMBER, offsetof(struct options, inlines), 0, 1},
    {"threads", NUMBER, offsetof(struct options, threads), 1, MOST_THREADS},
    {"run", NUMBER, offsetof(struct options, run), 1, MOST_RUNS},
    {"time", FILTER, SELECT_TIME, 0, 0},
    {"pid", FILTER, SELECT_PID, 0, 0},
    {"tid", FILTER, SELECT_TID, 0, 0},
    {"comm", FILTER, SELECT_COMM, 0, 0},
    {"cpu", FILTER, SELECT_CPU, 0, 0},
    {"event", FILTER, SELECT_EVENT, 0, 0},
};

static void set_defaults(struct options *options)
{
    const char *home = getenv("HOME");
    LOCAL_TEXT(cache);
    if (home)
        text_format(&cache, "%s/.debug", home);
    options->naming.search.buildid_dir =
        cache.count ? arena_copy_text(&options->arena, cache.items, cache.count) : NULL;
    options->threads = parallel_processors();
    options->skid = ON_BY_DEFAULT;
    options->inlines = ON_BY_DEFAULT;
}

struct options *options_create(struct options *base)
{
    struct options *options = memory_zeroed(1, sizeof *options);
    if (!options)
        return NULL;
    if (base) {
        *options = *base;
        options->arena = (struct arena){0};
        options->naming.folder_index = (struct folder_index){0};
        memset(&options->naming.search.folders, 0, sizeof options->naming.search.folders);
        vector_each (folder, &base->naming.search.folders)
            (void)vector_push(&options->naming.search.folders, *folder);
        options->generic = (type_patterns){0};
        vector_each (pattern, &base->generic)
            (void)vector_push(&options->generic, *pattern);
        options->base = base;
        base->references++;
    } else {
        set_defaults(options);
    }
    options->references = 1;
    return options;
}

void options_release(struct options *options)
{
    if (!options || --options->references)
        return;
    options_release(options->base);
    vector_free(&options->naming.search.folders);
    vector_free(&options->generic);
    folder_index_free(&options->naming.folder_index);
    arena_free(&options->arena);
    free(options);
}

static bool set_number(struct options *options, const struct option *option, const char *value, struct task *task)
{
    char *end;
    long number = strtol(value, &end, 10);
    if (end == value || *end || number < option->least || number > option->most ||
        (option->type == POWER_OF_TWO && (number & (number - 1))))
        return task_fail(task, "bad option %s=%s: give a %s from %ld to %ld", option->key, value,
                         option->type == NUMBER ? "whole number" : "power of two", option->least, option->most);
    *(int64_t *)((char *)options + option->offset) = number;
    options->naming.search.asks_debuginfod = options->debuginfod;
    return true;
}

// /proc/PID/root leads into a process's own mounts, though as a link it reads "/".
static char *absolute_path(const char *path)
{
    return starts_with(path, "/proc/") ? memory_copy_text(path) : realpath(path, NULL);
}

static bool set_text(struct options *options, const struct option *option, const char *value, struct task *task)
{
    char *path AUTO_FREE = NULL;
    if (!*value)
        return task_fail(task, "bad option %s=: give it a value, or leave it out", option->key);
    if (option->type == FILTER)
        return selection_set(&options->selection, option->offset, value, &options->arena, task);
    if (option->type >= FILE_PATH) {
        struct stat status;
        const char *wanted = option->type == FILE_PATH ? "file" : "folder";
        if (stat(value, &status) || !(path = absolute_path(value)))
            return task_fail(task, "bad option %s=%s: %s; give the path of a %s", option->key, value,
                             file_error_text(errno), wanted);
        if (!(option->type == FILE_PATH ? S_ISREG(status.st_mode) : S_ISDIR(status.st_mode)))
            return task_fail(task, "bad option %s=%s: not a %s", option->key, value, wanted);
        value = path;
    }
    const char *copy = arena_copy_text(&options->arena, value, strlen(value));
    if (option->type == TYPE_LIST)
        return copy && vector_push(&options->generic, copy);
    if (option->type == FOLDER_LIST)
        return copy && vector_push(&options->naming.search.folders, copy);
    return (*(const char **)((char *)options + option->offset) = copy);
}

bool options_set(struct options *options, const char *setting, struct task *task)
{
    size_t key_size = strcspn(setting, "=");
    LOCAL_TEXT(keys);
    for (const struct option *option = known; option < known + LENGTH(known); option++) {
        if (setting[key_size] && strlen(option->key) == key_size && starts_with(setting, option->key))
            return (option->type >= NUMBER ? set_number : set_text)(options, option, setting + key_size + 1, task);
        text_format(&keys, "%s%s", keys.count ? ", " : "", option->key);
    }
    return task_fail(task, "unknown option '%s'; write key=value, where the key is one of %s", setting,
                     text_string(&keys));
}
