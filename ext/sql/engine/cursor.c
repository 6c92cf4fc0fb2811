#include "sql/engine/cursor.h"

static size_t scan_size(const struct table *table)
{
    return table->scan_size > sizeof(struct saved_scan) ? table->scan_size : sizeof(struct saved_scan);
}

struct table_cursor *cursor_open(struct virtual_table *table)
{
    struct table_cursor *cursor = memory_zeroed(1, sizeof *cursor);
    if (!cursor)
        return NULL;
    cursor->scan = memory_zeroed(1, scan_size(table->schema.table));
    if (!cursor->scan) {
        free(cursor);
        return NULL;
    }
    cursor->table = table;
    cursor->plan.serial = -1;
    call_start(&cursor->call, table->connection);
    table->cursors++;
    struct session *session = &table->connection->session;
    if (!session->scoped)
        session_begin_reading(session);
    session->readers++;
    return cursor;
}

static void end_scan(struct table_cursor *cursor)
{
    if (!cursor->is_scanning)
        return;
    const struct table *table = cursor->scan->schema->table;
    if (table->close)
        table->close(cursor->scan);
    free(cursor->scan->text.items);
    memset(cursor->scan, 0, scan_size(table));
    cursor->is_scanning = false;
}

static void forget_history(struct plan_history *history)
{
    snapshot_release(history->snapshot);
    recording_release(history->recording);
    *history = (struct plan_history){0};
}

static void leave_recording(struct table_cursor *cursor)
{
    if (cursor->recording)
        announce_problems(cursor->table->connection, cursor->recording);
    recording_release(cursor->recording);
    cursor->recording = NULL;
    free(cursor->argument);
    cursor->argument = NULL;
}

void cursor_stop(struct table_cursor *cursor)
{
    end_scan(cursor);
    snapshot_release(cursor->snapshot);
    cursor->snapshot = NULL;
    cursor->skipped.next = cursor->skipped.positions.count = 0;
    cursor->is_skipping = false;
    cursor->is_at_end = true;
}

void cursor_close(struct table_cursor *cursor)
{
    struct virtual_table *table = cursor->table;
    cursor_stop(cursor);
    vector_free(&cursor->skipped.positions);
    filter_list_clear(&cursor->filters);
    leave_recording(cursor);
    table->connection->session.readers--;
    if (!--table->cursors)
        for (size_t i = 0; i < LENGTH(table->histories); i++)
            forget_history(&table->histories[i]);
    free(cursor->scan);
    free(cursor);
}

static bool is_spoiled(struct table_cursor *cursor)
{
    return cursor->recording && cursor->recording->is_spoiled &&
           !task_fail(&cursor->call.task, "%s: another statement that was reading it failed; run this one again",
                      cursor->recording->file->path);
}

// It takes more each time, so that EXISTS and LIMIT read little that they do not need.
static bool skip_rows(struct table_cursor *cursor)
{
    enum { MOST_SKIPPED = 2048 };
    struct skipped_rows *skipped = &cursor->skipped;
    size_t wanted = skipped->positions.count < MOST_SKIPPED ? 2 * skipped->positions.count + 1 : MOST_SKIPPED;
    skipped->positions.count = 0;
    if (vector_reserve(&skipped->positions, wanted))
        skipped->positions.count = cursor->scan->schema->table->skip(cursor->scan, skipped->positions.items, wanted);
    skipped->next = 1;
    return skipped->positions.count;
}

static void advance_scan(void *context)
{
    struct table_cursor *cursor = context;
    if (!cursor->is_scanning || is_spoiled(cursor))
        cursor->is_at_end = true;
    else
        cursor->is_at_end = cursor->is_skipping ? !skip_rows(cursor) : !scan_next_passing(cursor->scan);
}

// All that a table does runs under a memory_guard, since it may call libdw.
void cursor_advance_scan(struct table_cursor *cursor)
{
    memory_guard(advance_scan, cursor);
}

static bool enter_recording(struct table_cursor *cursor, const char *argument)
{
    if (cursor->recording && !cursor->recording->is_spoiled &&
        (argument ? same_text(argument, cursor->argument) : !cursor->argument))
        return true;
    leave_recording(cursor);
    struct saving_watch *saving = cursor->table->connection->saving;
    const struct table *table = cursor->table->schema.table;
    if (saving && (argument || table->is_never_saved || table->needs_no_recording)) {
        saving->reads_others = true;
        return false;
    }
    if (argument && !(cursor->argument = memory_copy_text(argument)))
        return false;
    return table->needs_no_recording ||
           (cursor->recording = session_get(&cursor->table->connection->session, argument, &cursor->call.task));
}

static bool start_scan(struct table_cursor *cursor, sqlite3_value **arguments, bool constants_only)
{
    const struct schema *schema = &cursor->table->schema;
    struct scan *scan = cursor->scan;
    if (saved_table_serves(cursor->recording, schema, &cursor->plan))
        schema = saved_view_schema(&cursor->table->saved, schema);
    if (!schema || !filter_list_read(&cursor->filters, &cursor->plan, schema, arguments, constants_only))
        return false;
    *scan = (struct scan){cursor->recording,     &cursor->call.task,         cursor->table->connection, schema,
                          .plan = &cursor->plan, .filters = &cursor->filters};
    cursor->is_scanning = true;
    if (cursor->filters.rejects_all)
        return true;
    if (schema->table->source && !(scan->rows = recording_rows(scan->recording, schema->table->source, scan->task)))
        return false;
    return !schema->table->open || schema->table->open(scan);
}

static struct plan_history *find_history(const struct table_cursor *cursor)
{
    struct virtual_table *table = cursor->table;
    for (size_t i = 0; i < LENGTH(table->histories); i++)
        if (table->histories[i].serial == cursor->plan.serial)
            return &table->histories[i];
    return NULL;
}

// `history` is the plan's with another recording, or NULL.
static void remember_first_run(const struct table_cursor *cursor, struct plan_history *history)
{
    struct virtual_table *table = cursor->table;
    if (!history)
        history = &table->histories[table->next_history++ % LENGTH(table->histories)];
    forget_history(history);
    *history = (struct plan_history){cursor->plan.serial, cursor->recording, NULL};
    if (cursor->recording)
        cursor->recording->references++;
}

// With `serves_any_key` it has every row that the constants allow, whatever the keys are.
static struct snapshot *take_snapshot(struct table_cursor *cursor, sqlite3_value **arguments, bool serves_any_key)
{
    if (!start_scan(cursor, arguments, serves_any_key))
        return NULL;
    struct snapshot *snapshot = snapshot_take(cursor->scan, &cursor->plan, serves_any_key);
    end_scan(cursor);
    filter_list_clear(&cursor->filters);
    return snapshot;
}

static bool comes_in_order(const struct plan *plan, const struct schema *schema)
{
    for (int i = 0; i < plan->order_count; i++)
        if (plan->order[i].sign != TERM_ASCENDING || plan->order[i].column != schema_sorted_column(schema))
            return false;
    return true;
}

static bool start_single_run(struct table_cursor *cursor, sqlite3_value **arguments)
{
    if (comes_in_order(&cursor->plan, &cursor->table->schema)) {
        if (!start_scan(cursor, arguments, false))
            return false;
        // Bit 0 is the recording.
        cursor->is_skipping = cursor->scan->schema->table->skip && cursor->plan.used_columns <= 1;
        return true;
    }
    cursor->snapshot = take_snapshot(cursor, arguments, false);
    if (cursor->snapshot)
        walk_start(&cursor->walk, cursor->snapshot, &cursor->plan, &cursor->filters);
    return cursor->snapshot;
}

static bool start_repeated_run(struct table_cursor *cursor, struct plan_history *history, sqlite3_value **arguments)
{
    if (!history->snapshot)
        history->snapshot = take_snapshot(cursor, arguments, true);
    if (!history->snapshot ||
        !filter_list_read(&cursor->filters, &cursor->plan, &cursor->table->schema, arguments, false))
        return false;
    if (!walk_start(&cursor->walk, history->snapshot, &cursor->plan, &cursor->filters) && cursor->plan.order_count)
        return start_single_run(cursor, arguments);
    cursor->snapshot = history->snapshot;
    cursor->snapshot->references++;
    return true;
}

// A plan streams the first time. If it runs again it is the inner side of a join, and worth a snapshot.
static bool choose_rows(struct table_cursor *cursor, sqlite3_value **arguments)
{
    const struct plan *plan = &cursor->plan;
    const struct schema *schema = &cursor->table->schema;
    bool seeks = plan->seeks;
    if (saved_table_serves(cursor->recording, schema, plan))
        seeks = saved_table_seeks(cursor->recording, schema, plan);
    bool gains_by_repeats = !seeks && (plan->has_keys || schema->table->sql);
    if (gains_by_repeats) {
        struct plan_history *history = find_history(cursor);
        if (history && history->recording == cursor->recording)
            return start_repeated_run(cursor, history, arguments);
        remember_first_run(cursor, history);
    }
    return start_single_run(cursor, arguments);
}

struct starting {
    struct table_cursor *cursor;
    const char *recording;
    sqlite3_value **arguments;
    bool is_started;
};

static void start_rows(void *context)
{
    struct starting *starting = context;
    starting->is_started =
        enter_recording(starting->cursor, starting->recording) && choose_rows(starting->cursor, starting->arguments);
}

void cursor_start(struct table_cursor *cursor, const char *argument, sqlite3_value **arguments)
{
    struct starting starting = {cursor, argument, arguments, false};
    memory_guard(start_rows, &starting);
    if (!starting.is_started && task_ok(&cursor->call.task))
        task_fail(&cursor->call.task, "%s could not be read; run the query again", cursor->table->schema.table->name);
}
