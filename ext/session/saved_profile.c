#include "session/saved_profile.h"

#include <errno.h>
#include <inttypes.h>

#define OPTION "option "

static saved_profile_opener *opener;

void saved_profile_set_opener(saved_profile_opener *open)
{
    __atomic_store_n(&opener, open, __ATOMIC_RELEASE);
}

bool is_saved_profile(const char *path)
{
    enum { APPLICATION_ID_OFFSET = 68 };
    static const char magic[] = "SQLite format 3";
    uint8_t header[APPLICATION_ID_OFFSET + 4];
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    return descriptor >= 0 && file_read_at(descriptor, header, sizeof header, 0) == sizeof header &&
           !memcmp(header, magic, sizeof magic) &&
           load_u32(header + APPLICATION_ID_OFFSET, true) == SAVED_APPLICATION_ID;
}

static void add_option(saved_facts *facts, struct pool *pool, const char *key, const char *value)
{
    if (value)
        (void)vector_push(facts, (struct saved_fact){pool_format(pool, OPTION "%s", key), pool_printable(pool, value)});
}

void saved_facts_add_options(saved_facts *facts, const struct options *options, struct pool *pool)
{
    for (enum selection_key key = 0; key < SELECTION_KEYS; key++)
        add_option(facts, pool, selection_key_name(key), options->selection.values[key]);
    if (!options->skid)
        add_option(facts, pool, "skid", "0");
    if (!options->inlines)
        add_option(facts, pool, "inline", "0");
    if (options->cacheline_size)
        add_option(facts, pool, "cacheline_size", pool_format(pool, "%" PRId64, options->cacheline_size));
    add_option(facts, pool, "source_prefix", options->naming.source_prefix);
    vector_each (pattern, &options->generic)
        add_option(facts, pool, "generic", *pattern);
}

static bool has_fact(const struct saved_profile *profile, const struct saved_fact *wanted)
{
    vector_each (fact, &profile->facts)
        if (same_text(fact->key, wanted->key) && same_text(fact->value, wanted->value))
            return true;
    return false;
}

// The rows were counted when they were saved, so such an option can only repeat one that was given then.
static bool check_options(struct recording *recording, struct task *task)
{
    saved_facts given AUTO_FREE = {0};
    saved_facts_add_options(&given, recording->options, &recording->pool);
    if (recording->options->skid == 1 && has_fact(recording->saved, &(struct saved_fact){OPTION "skid", "0"}))
        add_option(&given, &recording->pool, "skid", "1");
    if (recording->options->inlines == 1 && has_fact(recording->saved, &(struct saved_fact){OPTION "inline", "0"}))
        add_option(&given, &recording->pool, "inline", "1");
    if (!task_ok(task))
        return false;
    vector_each (option, &given)
        if (!has_fact(recording->saved, option))
            return task_fail(task,
                             "%s: %s=%s cannot be applied to a saved profile, whose rows are counted already; leave it "
                             "out, or give it when saving the recording",
                             recording->file->path, option->key + strlen(OPTION), option->value);
    return true;
}

bool saved_profile_open(struct recording *recording, const char *path, struct task *task)
{
    saved_profile_opener *open = __atomic_load_n(&opener, __ATOMIC_ACQUIRE);
    if (!open)
        return task_fail(task, "%s: a saved profile can be read only through SQL", path);
    struct file_stamp stamp;
    int descriptor = file_open_regular(path, &stamp);
    if (descriptor < 0)
        return task_fail(task, "%s: cannot open: %s", path, file_error_text(errno));
    recording->saved = open(path, descriptor, task);
    if (!recording->saved)
        return false;
    recording->dsos.has_new_problems = true;
    perf_file_release(recording->file);
    recording->file = perf_file_empty(path, &stamp);
    return recording->file && check_options(recording, task);
}

void saved_profile_summarize(const struct saved_profile *profile, struct text *summary)
{
    text_add(summary, ": saved profile");
    vector_each (fact, &profile->facts)
        if (same_text(fact->key, "recording"))
            text_format(summary, " of %s", fact->value);
    const char *separator = "; saved with ";
    vector_each (fact, &profile->facts) {
        if (starts_with(fact->key, OPTION)) {
            text_format(summary, "%s%s=%s", separator, fact->key + strlen(OPTION), fact->value);
            separator = " ";
        }
    }
}
