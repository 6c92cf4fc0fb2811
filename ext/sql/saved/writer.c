#include "sql/saved/writer.h"

#include "sql/own_queries.h"

#include <inttypes.h>
#include <stdarg.h>

// Tables that repeat much of another, and the columns by which their rows are matched.
static const struct guidance {
    const char *table, *guide, *keys[MOST_GUIDE_KEYS];
} guidances[GUIDANCES] = {
    {"report_annotate", "instructions", {"dso", "address"}},
    {"inlines", "instructions", {"binary_id", "address"}},
    {"place_counts", "sample_counts", {"event", "comm", "binary_id", "address"}},
    {"frames", "stack_counts", {"stack_id"}},
    {"source_frames", "stack_counts", {"stack_id"}},
};

// Where a guide's rows are kept in `guides`; -1 for a table that guides none.
static int place_of_guide(const char *name)
{
    for (int i = 0; i < GUIDANCES; i++)
        if (same_text(guidances[i].guide, name))
            return i;
    return -1;
}

bool writer_wants_early(const struct table *table)
{
    return place_of_guide(table->name) >= 0;
}

bool writer_check(struct profile_writer *writer, int code)
{
    if (code == SQLITE_OK)
        return task_ok(writer->task);
    return task_fail(writer->task, "%s: cannot write: %s; make room, or save it elsewhere", writer->path,
                     database_failure(&writer->database, code));
}

bool writer_open(struct profile_writer *writer, int descriptor)
{
    writer->last_blob = DIRECTORY_BLOB;
    int code = database_open(&writer->database, descriptor, true);
    // Each table takes a page, and most are small.
    if (code == SQLITE_OK)
        code = database_run(&writer->database,
                            "PRAGMA page_size = 1024; PRAGMA journal_mode = MEMORY; PRAGMA temp_store = MEMORY;"
                            "PRAGMA application_id = %d; PRAGMA user_version = %d; BEGIN;"
                            "CREATE TABLE " PACKED_TABLE "(id INTEGER PRIMARY KEY, data BLOB)",
                            SAVED_APPLICATION_ID, FORMAT_VERSION);
    return writer_check(writer, code);
}

static bool add_blob(struct profile_writer *writer, int64_t id, const struct text *blob)
{
    LOCAL_STATEMENT(insert);
    int code =
        sqlite3_prepare_v2(writer->database.handle, "INSERT INTO " PACKED_TABLE " VALUES (?, ?)", -1, &insert, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_bind_int64(insert, 1, id);
    if (code == SQLITE_OK)
        code = sqlite3_bind_blob64(insert, 2, blob->items, blob->count, SQLITE_STATIC);
    if (code == SQLITE_OK)
        code = statement_run(insert);
    return writer_check(writer, code);
}

bool writer_finish(struct profile_writer *writer)
{
    LOCAL_TEXT(blob);
    return pack_bytes(&writer->directory, &blob) && add_blob(writer, DIRECTORY_BLOB, &blob) &&
           writer_check(writer, database_run(&writer->database, "COMMIT"));
}

static void forget_table(struct profile_writer *writer)
{
    schema_free(&writer->schema);
    writer->schema = (struct schema){0};
    gathered_free(&writer->part);
    vector_free(&writer->parts);
    writer->guidance = NULL;
}

void writer_close(struct profile_writer *writer)
{
    forget_table(writer);
    for (int i = 0; i < GUIDANCES; i++)
        gathered_free(&writer->guides[i]);
    database_close(&writer->database);
    vector_free(&writer->directory);
}

static bool fail_query(struct profile_writer *writer, int code)
{
    writer->connection->saving->was_hindered |= code != SQLITE_ERROR;
    return fail_as_query_did(writer->task, code);
}

sqlite3_stmt *writer_prepare(struct profile_writer *writer, const char *key)
{
    LOCAL_TEXT(sql);
    text_format(&sql, "SELECT * FROM " OWN_SCHEMA ".%s", writer->schema.table->name);
    if (key)
        text_format(&sql, " WHERE %s = ?", key);
    // Counts come in no useful order, and pack to less than half if neighbours are alike. Stacks gain nothing by it.
    if (ends_with(writer->schema.table->name, "_counts") && schema_find(&writer->schema, "stack_id") < 0)
        for (size_t i = 1; i < writer->schema.columns.count; i++)
            text_format(&sql, "%s%zu", i > 1 ? ", " : " ORDER BY ", i);
    sqlite3_stmt *query = NULL;
    int code = prepare_on(writer->connection, writer->recording, text_string(&sql), &query);
    if (code != SQLITE_OK) {
        writer->connection->saving->was_hindered = true;
        fail_query(writer, code);
    }
    return query;
}

bool writer_step(struct profile_writer *writer, sqlite3_stmt *query)
{
    int code = step_on(writer->connection, writer->recording, query);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return fail_query(writer, code);
    return code == SQLITE_ROW;
}

static bool take_guide(struct profile_writer *writer, const char *name)
{
    for (const struct guidance *guidance = guidances; guidance < guidances + GUIDANCES; guidance++) {
        const struct gathered_part *guide = &writer->guides[place_of_guide(guidance->guide)];
        if (same_text(guidance->table, name) && guide->rows) {
            writer->guidance = guidance;
            writer->part.guide = guide;
            return gathered_add_column(&writer->part, GUIDE_ROW, COLUMN_INTEGER);
        }
    }
    return true;
}

bool writer_begin_table(struct profile_writer *writer, const struct table *table)
{
    forget_table(writer);
    if (!schema_build(&writer->schema, table) || !take_guide(writer, table->name))
        return false;
    for (size_t i = 1; i < writer->schema.columns.count; i++) {
        const struct bound_column *column = &writer->schema.columns.items[i];
        if (!gathered_add_column(&writer->part, column->name, column->type))
            return false;
    }
    return task_continues(writer->task, "saving", -1);
}

static bool write_part(struct profile_writer *writer)
{
    if (writer->guidance && !gathered_find_guide_rows(&writer->part, writer->guidance->keys))
        return false;
    text_format(&writer->parts, "part\t%zu\t%" PRId64 "\n", writer->part.rows, writer->last_blob + 1);
    for (size_t i = 0; i < writer->part.columns.count; i++) {
        LOCAL_TEXT(blob);
        if (!task_continues(writer->task, "saving", -1) || !pack_column(&writer->part, i, &blob) ||
            !add_blob(writer, ++writer->last_blob, &blob))
            return false;
    }
    return true;
}

bool writer_add_row(struct profile_writer *writer, sqlite3_stmt *query)
{
    if (!gathered_add_row(&writer->part, query))
        return false;
    if (gathered_is_full(&writer->part)) {
        if (!write_part(writer))
            return false;
        gathered_drop_rows(&writer->part);
    }
    return writer->part.rows % 1024 || task_continues(writer->task, "saving", -1);
}

void writer_add_line(struct profile_writer *writer, const char *kind, ...)
{
    va_list fields;
    va_start(fields, kind);
    text_add(&writer->directory, kind);
    for (const char *field = va_arg(fields, const char *); field; field = va_arg(fields, const char *)) {
        text_add(&writer->directory, "\t");
        text_add_printable(&writer->directory, field, strlen(field));
    }
    text_add(&writer->directory, "\n");
    va_end(fields);
}

bool writer_end_table(struct profile_writer *writer, enum saved_state state, const char *note)
{
    const char *name = writer->schema.table->name;
    writer_add_line(writer, "table", name, saved_state_names[state], note, NULL);
    if (state != SAVED_WHOLE && state != SAVED_IN_PART)
        return task_ok(writer->task);
    bool is_one_part = !writer->parts.count;
    if (writer->part.rows && !write_part(writer))
        return false;
    if (writer->guidance)
        writer_add_line(writer, "guide", writer->guidance->guide, NULL);
    vector_each (column, &writer->part.columns)
        writer_add_line(writer, "column", column->name, column_type_name(column->type), NULL);
    text_add(&writer->directory, text_string(&writer->parts));
    if (is_one_part && place_of_guide(name) >= 0) {
        writer->guides[place_of_guide(name)] = writer->part;
        writer->part = (struct gathered_part){0};
    }
    return task_ok(writer->task);
}
