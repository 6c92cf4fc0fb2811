#include "session/session.h"

#include <inttypes.h>
#include <unistd.h>

enum { MOST_KEPT_BY_PATH = 4 };

static void forget(struct session *session, struct opened *opened)
{
    if (!opened)
        return;
    free(opened->key);
    recording_release(opened->recording);
    memmove(opened, opened + 1, (char *)vector_last(&session->opened) - (char *)opened);
    session->opened.count--;
    binary_cache_trim(&session->cache);
}

void session_free(struct session *session)
{
    while (session->opened.count)
        forget(session, vector_last(&session->opened));
    vector_free(&session->opened);
    binary_cache_clear(&session->cache);
    options_release(session->defaults);
}

void session_spoil(struct session *session)
{
    vector_each (opened, &session->opened)
        opened->recording->is_spoiled = true;
    binary_cache_clear(&session->cache);
}

// A NULL key matches any.
static struct opened *find(struct session *session, enum opening_role role, const char *key)
{
    vector_each (opened, &session->opened)
        if (opened->role == role && (!key || !strcmp(key, opened->key)))
            return opened;
    return NULL;
}

enum { ANY_RUN = 0 };

// A NULL name is the current side's.
static bool is_on_side(const struct opened *opened, const char *name)
{
    if (!name)
        return opened->role == OPENED_AS_CURRENT;
    return opened->role == OPENED_BY_NAME && !strcmp(name, opened->key);
}

// For ANY_RUN, the first.
static struct opened *find_run(struct session *session, const char *name, int64_t run)
{
    struct opened *found = NULL;
    vector_each (opened, &session->opened)
        if (is_on_side(opened, name) && (run == ANY_RUN || run == opened->run) && (!found || opened->run < found->run))
            found = opened;
    return found;
}

bool session_has_name(struct session *session, const char *name)
{
    return find_run(session, name, ANY_RUN);
}

// What dtprof_open has opened: by name, by the path of a current run, or as `NAME#N`.
static struct opened *find_argument(struct session *session, const char *argument)
{
    struct opened *opened = find_run(session, argument, ANY_RUN);
    if (opened || !argument)
        return opened;
    opened = find(session, OPENED_AS_CURRENT, argument);
    const char *mark = strrchr(argument, '#');
    if (opened || !mark)
        return opened;
    char *end;
    long run = strtol(mark + 1, &end, 10);
    if (*end || run == ANY_RUN)
        return NULL;
    LOCAL_TEXT(name);
    text_append(&name, argument, mark - argument);
    return find_run(session, mark == argument ? NULL : text_string(&name), run);
}

static struct opened *keep(struct session *session, enum opening_role role, const char *key,
                           struct recording *recording)
{
    int64_t run = recording && recording->options->run ? recording->options->run : 1;
    struct opened opened = {role, recording ? memory_copy_text(key) : NULL, run, recording, session->statement};
    if (opened.key && vector_push(&session->opened, opened))
        return vector_last(&session->opened);
    free(opened.key);
    recording_release(recording);
    return NULL;
}

static struct options *defaults_of(struct session *session)
{
    if (!session->defaults)
        session->defaults = options_create(NULL);
    return session->defaults;
}

// A search is repeated only between statements: it can take longer than a correlated subquery.
static bool is_current(const struct session *session, const struct opened *opened, struct task *task)
{
    const struct recording *recording = opened->recording;
    if (recording->is_spoiled)
        return false;
    if (opened->checked_in == session->statement)
        return true;
    return recording_is_current(recording) &&
           (opened->checked_in >= session->outer_statement || dso_set_would_find_the_same(&recording->dsos, task));
}

static bool refresh(struct session *session, struct opened *opened, struct task *task)
{
    struct recording *old = opened->recording;
    if (is_current(session, opened, task)) {
        opened->checked_in = session->statement;
        return true;
    }
    bool has_same_file = !old->open_error && recording_file_is_current(old);
    struct recording *recording =
        recording_open(old->file->path, has_same_file ? old->file : NULL, old->options, &session->cache, task);
    if (!recording)
        return false;
    recording_release(old);
    binary_cache_trim(&session->cache);
    *opened = (struct opened){opened->role, opened->key, opened->run, recording, session->statement};
    return true;
}

static struct opened *open_by_path(struct session *session, const char *path, struct task *task)
{
    if (session->is_locked) {
        task_fail(task, "%s: this connection is locked to the recordings that were opened before dtprof_lock()", path);
        return NULL;
    }
    struct opened *opened = find(session, OPENED_BY_PATH, path);
    if (opened)
        return opened;
    size_t kept = 0;
    vector_each (other, &session->opened)
        kept += other->role == OPENED_BY_PATH;
    if (kept >= MOST_KEPT_BY_PATH)
        forget(session, find(session, OPENED_BY_PATH, NULL));
    struct options *options = defaults_of(session);
    if (options)
        folder_index_refresh(&options->naming.folder_index, &options->naming.search.folders, task);
    return options ? keep(session, OPENED_BY_PATH, path, recording_open(path, NULL, options, &session->cache, task))
                   : NULL;
}

struct recording *session_get(struct session *session, const char *argument, struct task *task)
{
    struct recording *recording = session->scoped;
    if (argument || !recording) {
        struct opened *opened = find_argument(session, argument);
        if (!opened && !argument && session->open_has_failed)
            task_fail(
                task,
                "there is no current recording, because dtprof_open failed; call it again, or give the table a path");
        else if (!opened)
            opened = open_by_path(session, argument ? argument : "perf.data", task);
        if (!opened || !refresh(session, opened, task))
            return NULL;
        recording = opened->recording;
    }
    recording->references++;
    return recording;
}

struct recording *session_peek(struct session *session, const char *argument, struct task *task)
{
    struct stat status;
    session_begin_reading(session);
    return !stat(argument ? argument : "perf.data", &status) && S_ISFIFO(status.st_mode)
               ? NULL
               : session_get(session, argument, task);
}

// A cursor that opens beside another may be a correlated subquery's, which should not cost a stat for each row.
void session_begin_reading(struct session *session)
{
    uint64_t now = monotonic_milliseconds();
    session->statement += !session->readers || now != session->statement_time;
    session->statement_time = now;
    if (!session->readers)
        session->outer_statement = session->statement;
}

static struct options *with_settings(struct session *session, const char *const *settings, size_t count,
                                     struct task *task)
{
    if (session->is_locked) {
        task_fail(task, "this connection is locked to the recordings that were opened before dtprof_lock()");
        return NULL;
    }
    struct options *options = defaults_of(session) ? options_create(session->defaults) : NULL;
    for (size_t i = 0; options && i < count; i++) {
        if (!options_set(options, settings[i], task)) {
            options_release(options);
            return NULL;
        }
    }
    return options;
}

bool session_set_defaults(struct session *session, const char *const *settings, size_t count, struct task *task)
{
    struct options *options = with_settings(session, settings, count, task);
    if (options && (options->name || options->run || !task_ok(task))) {
        const char *key = options->run ? "run" : "name";
        options_release(options);
        return task_fail(task, "%s= belongs to one recording: give it to dtprof_open", key);
    }
    if (!options)
        return false;
    options_release(session->defaults);
    session->defaults = options;
    for (struct opened *opened; (opened = find(session, OPENED_BY_PATH, NULL));)
        forget(session, opened);
    return true;
}

// The last value that is given for a key, or NULL.
static const char *setting_of(const char *const *settings, size_t count, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; i < count; i++)
        if (starts_with(settings[i], key))
            value = settings[i] + strlen(key);
    return value;
}

// What is replaced goes first, even if a setting turns out to be wrong, so that no query reads it by mistake.
struct recording *session_open(struct session *session, const char *path, const char *const *settings, size_t count,
                               struct task *task)
{
    const char *name = setting_of(settings, count, "name="), *run_text = setting_of(settings, count, "run=");
    int64_t run = run_text ? strtol(run_text, NULL, 10) : ANY_RUN;
    enum opening_role role = name ? OPENED_BY_NAME : OPENED_AS_CURRENT;
    if (session->readers && (find_run(session, name, run) || !name) && !session->is_locked) {
        task_fail(task,
                  "%s: cannot switch recordings while a statement is reading one; finish it first, or pass the path to "
                  "the table",
                  path);
        return NULL;
    }
    if (!session->is_locked) {
        while (find_run(session, name, run))
            forget(session, find_run(session, name, run));
        session->open_has_failed |= !name;
    }
    struct options *options = with_settings(session, settings, count, task);
    if (!options)
        return NULL;
    // The host may change its folder later.
    char *folder AUTO_FREE = *path == '/' ? NULL : getcwd(NULL, 0);
    LOCAL_TEXT(full_path);
    text_format(&full_path, "%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    struct opened *opened = keep(session, role, name ? name : path,
                                 recording_open(text_string(&full_path), NULL, options, &session->cache, task));
    options_release(options);
    return opened ? opened->recording : NULL;
}

bool session_list_runs(struct session *session, const struct recording *member, struct pool *pool, side_runs *runs)
{
    // A recording is opened anew when its files change. Its options stay, and dtprof_open makes new ones each time.
    const struct opened *home = NULL;
    vector_each (opened, &session->opened)
        if (opened->role != OPENED_BY_PATH && opened->recording->options == member->options)
            home = opened;
    if (!home) {
        const char *path = member->file->path;
        return vector_push(runs, (struct side_run){1, pool_format(pool, "%s", path), pool_printable(pool, path)}) &&
               !memory_failed();
    }
    const char *name = home->role == OPENED_BY_NAME ? home->key : NULL;
    vector_each (opened, &session->opened) {
        if (!is_on_side(opened, name))
            continue;
        struct side_run run = {opened->run, pool_format(pool, "%s#%" PRId64, name ? name : "", opened->run),
                               pool_printable(pool, opened->recording->file->path)};
        if (!vector_push(runs, run))
            return false;
    }
    return vector_sort_by(runs, number) && !memory_failed();
}
