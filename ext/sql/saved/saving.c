#include "sql/saved/saving.h"

#include "base/new_file.h"
#include "sql/saved/met_types.h"
#include "sql/saved/plain_copies.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

// The plain copies of detailed tables fill the file up to a share of the recording's size, or the least size if that is
// more.
enum { SHARE_OF_RECORDING = 10, LEAST_SIZE_LIMIT = 3000000 };

struct saving {
    struct call call;
    struct saving_watch watch;
    struct profile_writer writer;
    struct met_types met;

    const char *path, *argument;
    bool with_samples, is_all_plain;
    VECTOR(const struct table *) requested;

    char *target; // the path, with a link followed
    struct text summary;
};

static bool read_switch(const char *setting, const char *key, bool *is_on)
{
    if (!starts_with(setting, key))
        return false;
    *is_on = same_text(setting + strlen(key), "1");
    return *is_on || same_text(setting + strlen(key), "0");
}

static bool can_be_saved(const struct table *table)
{
    return !table->needs_no_recording && !table->is_never_saved;
}

static bool request_table(struct saving *saving, const char *name)
{
    vector_each (table, &saving->call.connection->tables) {
        if (same_text((*table)->name, name) && can_be_saved(*table))
            return vector_push(&saving->requested, *table);
    }
    return task_fail(&saving->call.task,
                     "bad option table=%s: give a table of a recording, as `dtprof_tables` lists it", name);
}

static bool read_option(struct saving *saving, const char *setting)
{
    if (starts_with(setting, "table="))
        return request_table(saving, setting + strlen("table="));
    if (starts_with(setting, "recording=")) {
        saving->argument = setting + strlen("recording=");
        return true;
    }
    return read_switch(setting, "samples=", &saving->with_samples) ||
           read_switch(setting, "plain=", &saving->is_all_plain) ||
           task_fail(&saving->call.task,
                     "bad option '%s'; dtprof_save takes samples=1, plain=1, table=NAME and recording=NAME", setting);
}

static bool read_arguments(struct saving *saving, int count, sqlite3_value **values)
{
    saving->path = count ? (const char *)sqlite3_value_text(values[0]) : NULL;
    if (!saving->path || !*saving->path)
        return task_fail(&saving->call.task, "dtprof_save needs the path of the file to write");
    for (int i = 1; i < count; i++) {
        const char *setting = (const char *)sqlite3_value_text(values[i]);
        if (!read_option(saving, setting ? setting : "NULL"))
            return false;
    }
    return true;
}

static bool take_recording(struct saving *saving)
{
    struct task *task = &saving->call.task;
    struct session *session = &saving->call.connection->session;
    if (session->is_locked)
        return task_fail(task, "%s: this connection writes no file after dtprof_lock()", saving->path);
    session_begin_reading(session);
    struct recording *recording = saving->writer.recording = session_get(session, saving->argument, task);
    if (!recording)
        return false;
    if (recording->open_error)
        return task_fail(task, "%s", recording->open_error);
    if (recording->saved)
        return task_fail(task, "%s: it is a saved profile already; copy the file", recording->file->path);
    return true;
}

static bool fail_to_write(struct saving *saving)
{
    return task_fail(&saving->call.task, "%s: cannot write: %s; save it elsewhere", saving->path,
                     file_error_text(errno));
}

static bool is_part_of(const struct perf_file *file, const char *path)
{
    vector_each (part, &file->source.parts)
        if (file_stamp_matches(&part->stamp, path))
            return true;
    return false;
}

// Only a saved profile or an empty file is replaced. That keeps every input safe, under whatever name it has.
static bool choose_target(struct saving *saving)
{
    const struct perf_file *file = saving->writer.recording->file;
    struct stat status;
    free(saving->target);
    if (lstat(saving->path, &status)) {
        saving->target = NULL;
        if (errno != ENOENT)
            return fail_to_write(saving);
        saving->target = memory_copy_text(saving->path);
        return saving->target;
    }
    saving->target = realpath(saving->path, NULL);
    if (!saving->target || stat(saving->target, &status) || access(saving->target, W_OK))
        return fail_to_write(saving);
    bool is_empty = S_ISREG(status.st_mode) && !status.st_size && !is_part_of(file, saving->target);
    return is_empty || is_saved_profile(saving->target) ||
           task_fail(&saving->call.task,
                     "%s: it exists, and is not a saved profile, so it is not replaced; give another name",
                     saving->path);
}

static bool is_requested(const struct saving *saving, const struct table *table)
{
    vector_each (requested, &saving->requested)
        if (*requested == table)
            return true;
    return false;
}

// Adds the option that it would take to save a table, unless it is to be saved.
static void add_lacking_option(const struct saving *saving, const struct table *table, struct text *note)
{
    // One lists whole binaries, whatever ran, and the other is the recording over again.
    static const char *const only_by_name[] = {"symbols", "script"};
    // Stacks repeat so much that their frames pack small.
    bool needs_samples = table->has_row_per_sample && !ends_with(table->name, "frames");
    if (is_requested(saving, table))
        return;
    if (equals_one_of(table->name, only_by_name))
        text_format(note, "save the recording with table=%s", table->name);
    else if (needs_samples && !saving->with_samples)
        text_add(note, "save the recording with samples=1");
}

static bool add_all_rows(struct saving *saving)
{
    struct profile_writer *writer = &saving->writer;
    LOCAL_STATEMENT(query);
    query = writer_prepare(writer, NULL);
    while (query && writer_step(writer, query))
        if (!met_types_add_row(&saving->met, query) || !writer_add_row(writer, query))
            break;
    return task_ok(writer->task);
}

static bool save_table(struct saving *saving, const struct table *table)
{
    struct profile_writer *writer = &saving->writer;
    struct task *task = writer->task;
    if (!writer_begin_table(writer, table) || !met_types_begin_table(&saving->met, &writer->schema))
        return false;
    LOCAL_TEXT(note);
    add_lacking_option(saving, table, &note);
    if (note.count)
        return writer_end_table(writer, SAVED_LEFT_OUT, note.items);
    if (add_all_rows(saving))
        return writer_end_table(writer, SAVED_WHOLE, "");

    // A report's failure is its answer, such as "the recording has no call stacks". Any other ends the saving.
    if (!table->sql || task->status != TASK_FAILED || memory_failed() || saving->watch.was_hindered ||
        writer->database.error || writer->recording->is_spoiled)
        return false;
    task->status = TASK_RUNNING;
    if (!saving->watch.reads_others)
        return writer_end_table(writer, SAVED_FAILURE, task->message);
    saving->watch.reads_others = false;
    return writer_end_table(writer, SAVED_LEFT_OUT,
                            "it needs other recordings, so dtprof works it out from the tables");
}

static bool save_tables(struct saving *saving)
{
    vector_each (table, &saving->call.connection->tables)
        if (writer_wants_early(*table) && !save_table(saving, *table))
            return false;
    const struct table *members = NULL;
    vector_each (table, &saving->call.connection->tables) {
        if (same_text((*table)->name, "type_members") && !is_requested(saving, *table))
            members = *table;
        else if (can_be_saved(*table) && !writer_wants_early(*table) && !save_table(saving, *table))
            return false;
    }
    return !members || (writer_begin_table(&saving->writer, members) && met_types_write(&saving->met, &saving->writer));
}

static void save_facts(struct saving *saving)
{
    struct recording *recording = saving->writer.recording;
    LOCAL_TEXT(summary);
    recording_summarize(recording, &summary);
    writer_add_line(&saving->writer, "fact", "dtprof", DTPROF_VERSION, NULL);
    writer_add_line(&saving->writer, "fact", "recording", text_string(&summary), NULL);
    saved_facts options AUTO_FREE = {0};
    saved_facts_add_options(&options, recording->options, &recording->pool);
    vector_each (option, &options)
        writer_add_line(&saving->writer, "fact", option->key, option->value, NULL);
}

// What was said on the terminal while reading the recording is said again to whoever reads the file.
static void save_warnings(struct saving *saving)
{
    struct recording *recording = saving->writer.recording;
    struct rows problems AUTO_FREE = {.row_size = sizeof(struct problem)};
    pointer_map announced = recording->announced;
    recording->announced = (pointer_map){0};
    problems_take_new(recording, &problems);
    map_free(&announced);
    rows_each (const struct problem, problem, &problems)
        writer_add_line(&saving->writer, "warning", problem->kind, problem->subject ? problem->subject : "",
                        problem->remedy ? problem->remedy : problem->advice, NULL);
}

static int64_t size_limit(const struct saving *saving)
{
    if (saving->is_all_plain || saving->with_samples)
        return INT64_MAX;
    int64_t limit = 0;
    vector_each (part, &saving->writer.recording->file->source.parts)
        limit += (int64_t)part->stamp.size / SHARE_OF_RECORDING;
    return limit > LEAST_SIZE_LIMIT ? limit : LEAST_SIZE_LIMIT;
}

static void summarize(struct saving *saving, size_t cut_count)
{
    const char *source = path_file_name(saving->writer.recording->file->path);
    text_add_printable(&saving->summary, saving->path, strlen(saving->path));
    text_format(&saving->summary, ": %" PRId64 " bytes, saved from ", database_size(&saving->writer.database));
    text_add_printable(&saving->summary, source, strlen(source));
    text_add(&saving->summary, saving->with_samples ? " with samples" : " without samples");
    if (cut_count)
        text_format(&saving->summary, "; without dtprof, %zu detailed tables show only their hottest rows", cut_count);
}

static bool write_file(struct saving *saving)
{
    struct profile_writer *writer = &saving->writer;
    // perf keeps a recording from other users, because of the kernel's addresses.
    struct stat status;
    bool is_public = !stat(writer->recording->file->path, &status) && (status.st_mode & S_IROTH);
    int descriptor = new_file_open(saving->target, is_public ? 0644 : 0600);
    if (descriptor < 0)
        return fail_to_write(saving);
    if (!writer_open(writer, descriptor))
        return false;
    save_facts(saving);
    if (!save_tables(saving))
        return false;
    save_warnings(saving);
    if (!writer_finish(writer))
        return false;
    summarize(saving, plain_copies_write(writer, size_limit(saving)));
    if (!recording_file_is_current(writer->recording))
        return task_fail(writer->task, "%s: it changed while it was being saved; save it again",
                         writer->recording->file->path);
    // Something else may have taken the name by now.
    if (!task_ok(writer->task) || !choose_target(saving))
        return false;
    return new_file_publish(descriptor, saving->target) || fail_to_write(saving);
}

static void save(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct connection *connection = sqlite3_user_data(context);
    struct saving saving = {0};
    call_start(&saving.call, connection);
    if (read_arguments(&saving, count, values) && take_recording(&saving) && choose_target(&saving)) {
        struct saving_watch *outer = connection->saving;
        connection->saving = &saving.watch;
        saving.writer = (struct profile_writer){connection, saving.writer.recording, &saving.call.task, saving.path};
        if (!write_file(&saving) && task_ok(&saving.call.task))
            task_fail(&saving.call.task, "%s could not be saved; try again", saving.path);
        connection->saving = outer;
    }
    writer_close(&saving.writer);
    int code = call_finish(&saving.call, NULL);
    if (code == SQLITE_OK)
        sqlite3_result_text(context, text_string(&saving.summary), -1, SQLITE_TRANSIENT);
    else
        call_set_error(&saving.call, code, context);
    recording_release(saving.writer.recording);
    met_types_free(&saving.met);
    vector_free(&saving.requested);
    vector_free(&saving.summary);
    free(saving.target);
}

int save_function_register(struct connection *connection)
{
    return connection_add_function(connection, "dtprof_save", -1, save);
}
