#include "session/session.h"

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

static struct opened *keep(struct session *session, enum opening_role role, const char *key,
                           struct recording *recording)
{
    struct opened opened = {role, recording ? memory_copy_text(key) : NULL, recording, session->statement};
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
    *opened = (struct opened){opened->role, opened->key, recording, session->statement};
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
        struct opened *opened = argument ? find(session, OPENED_BY_NAME, argument) : NULL;
        if (!opened)
            opened = find(session, OPENED_AS_CURRENT, argument);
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
    if (options && (options->name || !task_ok(task))) {
        options_release(options);
        return task_fail(task, "name= belongs to one recording: give it to dtprof_open");
    }
    if (!options)
        return false;
    options_release(session->defaults);
    session->defaults = options;
    for (struct opened *opened; (opened = find(session, OPENED_BY_PATH, NULL));)
        forget(session, opened);
    return true;
}

struct recording *session_open(struct session *session, const char *path, const char *const *settings, size_t count,
                               struct task *task)
{
    const char *name = NULL;
    for (size_t i = 0; i < count; i++)
        if (starts_with(settings[i], "name="))
            name = settings[i] + strlen("name=");
    enum opening_role role = name ? OPENED_BY_NAME : OPENED_AS_CURRENT;
    struct opened *replaced = find(session, role, name);
    if (session->readers && (replaced || !name) && !session->is_locked) {
        task_fail(task,
                  "%s: cannot switch recordings while a statement is reading one; finish it first, or pass the path to "
                  "the table",
                  path);
        return NULL;
    }
    if (!session->is_locked) {
        forget(session, replaced);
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
