#include "sql/saved/plain_copies.h"

#include "sql/saved/unpacking.h"

// A table with more rows than this is a view, over rows that have numbers in the place of texts and no constant
// columns. That takes a third of the room.
enum { MOST_ROWS_IN_FULL = 500 };

#define TEXTS "dtprof_texts"
#define ROWS "dtprof_rows_of_"

enum column_form { IN_FULL, AS_TEXT_NUMBER, CONSTANT, LEFT_OUT };

struct copying {
    struct profile_writer *writer;
    struct saved_file *file;
    int64_t most_bytes;
    sqlite3_stmt *add_text;
    struct pool texts;
    MAP(struct { const char *key; }) numbered; // each text's number is its place here

    // Of the table that is being copied.
    struct saved_table *table;
    bool is_view;
    enum column_form forms[MOST_SAVED_COLUMNS];
};

static bool is_stored(enum column_form form)
{
    return form == IN_FULL || form == AS_TEXT_NUMBER;
}

static bool is_constant(const struct unpacked_column *column, size_t rows)
{
    for (size_t row = 1; row < rows; row++)
        if (unpacked_cell(column, row).integer != unpacked_cell(column, 0).integer)
            return false;
    return true;
}

static enum column_form choose_form(const struct copying *copying, const struct unpacked_part *part, size_t index)
{
    enum column_type type = copying->table->columns.items[index].type;
    if (same_text(copying->table->columns.items[index].name, GUIDE_ROW))
        return LEFT_OUT;
    if (!copying->is_view)
        return IN_FULL;
    bool can_be_literal = type == COLUMN_INTEGER || type == COLUMN_TEXT;
    if (can_be_literal && copying->table->parts.count == 1 && is_constant(&part->columns[index], part->part->rows))
        return CONSTANT;
    return type == COLUMN_TEXT ? AS_TEXT_NUMBER : IN_FULL;
}

static void add_expression(sqlite3_str *view, const struct saved_column *column, enum column_form form,
                           const struct unpacked_column *values)
{
    union cell first = unpacked_cell(values, 0);
    if (form == IN_FULL)
        sqlite3_str_appendf(view, "r.\"%w\"", column->name);
    else if (form == AS_TEXT_NUMBER)
        sqlite3_str_appendf(view, "(SELECT text FROM " TEXTS " WHERE id = r.\"%w\")", column->name);
    else if (cell_is_null(first, column->type))
        sqlite3_str_appendall(view, "NULL");
    else if (column->type == COLUMN_TEXT)
        sqlite3_str_appendf(view, "CAST(%Q AS TEXT)", first.text);
    else
        sqlite3_str_appendf(view, "CAST(%lld AS INTEGER)", (sqlite3_int64)first.integer);
    sqlite3_str_appendf(view, " AS \"%w\"", column->name);
}

static int run_and_free(struct copying *copying, sqlite3_str *statement)
{
    char *sql = sqlite3_str_finish(statement);
    int code = sql ? database_run(&copying->writer->database, "%s", sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

static int create_view(struct copying *copying, const struct unpacked_part *first)
{
    const struct saved_table *table = copying->table;
    sqlite3_str *view = sqlite3_str_new(NULL);
    sqlite3_str_appendf(view, "CREATE VIEW \"%w\" AS SELECT ", table->name);
    const char *separator = "";
    for (size_t i = 0; i < table->columns.count; i++) {
        if (copying->forms[i] == LEFT_OUT)
            continue;
        sqlite3_str_appendall(view, separator);
        add_expression(view, &table->columns.items[i], copying->forms[i], &first->columns[i]);
        separator = ", ";
    }
    sqlite3_str_appendf(view, " FROM \"" ROWS "%w\" r", table->name);
    return run_and_free(copying, view);
}

// `first` is its first part; NULL if it has no rows.
static int create_table(struct copying *copying, const struct unpacked_part *first, sqlite3_stmt **insert)
{
    const struct saved_table *table = copying->table;
    const char *prefix = copying->is_view ? ROWS : "";
    // A table needs a column, even if all of them are constant.
    LOCAL_TEXT(columns);
    LOCAL_TEXT(values);
    if (copying->is_view) {
        text_add(&columns, ", dtprof_row INTEGER PRIMARY KEY");
        text_add(&values, ", NULL");
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct saved_column *column = &table->columns.items[i];
        copying->forms[i] = choose_form(copying, first, i);
        if (!is_stored(copying->forms[i]))
            continue;
        enum column_type type = copying->forms[i] == AS_TEXT_NUMBER ? COLUMN_INTEGER : column->type;
        text_format(&columns, ", \"%s\" %s", column->name, column_type_name(type));
        text_format(&values, ", ?%zu", i + 1);
    }
    LOCAL_TEXT(sql);
    if (!memory_failed())
        text_format(&sql, "INSERT INTO \"%s%s\" VALUES (%s)", prefix, table->name, values.items + 2);
    if (memory_failed())
        return SQLITE_NOMEM;
    struct private_database *database = &copying->writer->database;
    int code = database_run(database, "CREATE TABLE \"%w%w\"(%s)", prefix, table->name, columns.items + 2);
    if (code == SQLITE_OK && copying->is_view)
        code = create_view(copying, first);
    return code == SQLITE_OK ? sqlite3_prepare_v2(database->handle, sql.items, -1, insert, NULL) : code;
}

static int bind_text_number(struct copying *copying, sqlite3_stmt *insert, int parameter, const char *text)
{
    size_t known = copying->numbered.count;
    const char *key = pool_intern(&copying->texts, text, strlen(text));
    __auto_type entry = key ? map_put(&copying->numbered, &key) : NULL;
    if (!entry)
        return SQLITE_NOMEM;
    int64_t number = entry - copying->numbered.items;
    sqlite3_bind_int64(insert, parameter, number);
    if (copying->numbered.count == known)
        return SQLITE_OK;
    sqlite3_bind_int64(copying->add_text, 1, number);
    sqlite3_bind_text(copying->add_text, 2, key, -1, SQLITE_STATIC);
    return statement_run(copying->add_text);
}

static int bind_cell(struct copying *copying, sqlite3_stmt *insert, size_t index, union cell cell)
{
    enum column_type type = copying->table->columns.items[index].type;
    int parameter = (int)index + 1;
    if (cell_is_null(cell, type))
        return sqlite3_bind_null(insert, parameter);
    if (copying->forms[index] == AS_TEXT_NUMBER)
        return bind_text_number(copying, insert, parameter, cell.text);
    switch (type) {
    case COLUMN_INTEGER: return sqlite3_bind_int64(insert, parameter, cell.integer);
    case COLUMN_REAL: return sqlite3_bind_double(insert, parameter, cell.real);
    case COLUMN_TEXT: return sqlite3_bind_text(insert, parameter, cell.text, -1, SQLITE_STATIC);
    default: return sqlite3_bind_blob64(insert, parameter, cell.blob->data, cell.blob->size, SQLITE_STATIC);
    }
}

static bool has_room(const struct copying *copying)
{
    return task_continues(copying->writer->task, "saving plain copies", -1) &&
           database_size(&copying->writer->database) <= copying->most_bytes;
}

// These are false if there is no room, and if the task fails.
static bool copy_part(struct copying *copying, struct unpacked_part *part, sqlite3_stmt **insert)
{
    size_t columns = copying->table->columns.count;
    for (size_t i = 0; i < columns; i++)
        if (!unpack_column(part, i, copying->writer->task))
            return false;
    int code = *insert ? SQLITE_OK : create_table(copying, part, insert);
    for (size_t row = 0; code == SQLITE_OK && row < part->part->rows; row++) {
        for (size_t i = 0; code == SQLITE_OK && i < columns; i++)
            if (is_stored(copying->forms[i]))
                code = bind_cell(copying, *insert, i, unpacked_cell(&part->columns[i], row));
        if (code == SQLITE_OK)
            code = statement_run(*insert);
        if (code == SQLITE_OK && row % 4096 == 0 && !has_room(copying))
            return false;
    }
    return writer_check(copying->writer, code);
}

static bool copy_table(struct copying *copying, struct saved_table *table)
{
    LOCAL_STATEMENT(insert);
    copying->table = table;
    copying->is_view = table->rows > MOST_ROWS_IN_FULL;
    if (!table->rows)
        return writer_check(copying->writer, create_table(copying, NULL, &insert));
    for (size_t i = 0; i < table->parts.count; i++) {
        struct unpacked_part *part = unpacked_part_get(copying->file, table, i);
        bool is_copied = part && copy_part(copying, part, &insert);
        unpacked_part_release(part);
        if (!is_copied)
            return false;
    }
    unpacked_part_release(table->last_read);
    table->last_read = NULL;
    return has_room(copying);
}

static int describe_contents(struct copying *copying)
{
    struct private_database *database = &copying->writer->database;
    int code =
        database_run(database, "BEGIN; CREATE TABLE saved_facts(key TEXT, value TEXT);"
                               "CREATE TABLE saved_contents(name TEXT, state TEXT, rows INTEGER, note TEXT, "
                               "has_plain_copy INTEGER); CREATE TABLE " TEXTS "(id INTEGER PRIMARY KEY, text TEXT)");
    vector_each (fact, &copying->file->profile.facts)
        if (code == SQLITE_OK)
            code = database_run(database, "INSERT INTO saved_facts VALUES (%Q, %Q)", fact->key, fact->value);
    vector_each (table, &copying->file->tables)
        if (code == SQLITE_OK)
            code = database_run(database, "INSERT INTO saved_contents VALUES (%Q, %Q, iif(%d, %lld, NULL), %Q, 0)",
                                table->name, saved_state_names[table->state], saved_table_has_rows(table),
                                (sqlite3_int64)table->rows, *table->note ? table->note : NULL);
    if (code == SQLITE_OK)
        code =
            sqlite3_prepare_v2(database->handle, "INSERT INTO " TEXTS " VALUES (?, ?)", -1, &copying->add_text, NULL);
    return code == SQLITE_OK ? database_run(database, "COMMIT") : code;
}

static bool copy_if_there_is_room(struct copying *copying, struct saved_table *table)
{
    struct profile_writer *writer = copying->writer;
    if (!writer_check(writer, database_run(&writer->database, "BEGIN")))
        return false;
    if (copy_table(copying, table))
        return writer_check(writer, database_run(&writer->database,
                                                 "UPDATE saved_contents SET has_plain_copy = 1 WHERE name = %Q; COMMIT",
                                                 table->name));
    if (task_ok(writer->task))
        writer_check(writer, database_run(&writer->database, "ROLLBACK"));
    return false;
}

struct queued_table {
    uint64_t cells;
    struct saved_table *table;
};

size_t plain_copies_write(struct profile_writer *writer, int64_t most_bytes)
{
    struct copying copying = {writer, saved_file_over(writer->path, &writer->database, writer->task), most_bytes};
    if (!copying.file)
        return 0;
    LOCAL_VECTOR(struct queued_table, queue);
    vector_each (table, &copying.file->tables)
        if (saved_table_has_rows(table))
            (void)vector_push(&queue, (struct queued_table){table->rows * table->columns.count, table});
    size_t copied = 0;
    if (vector_sort_by(&queue, cells) && writer_check(writer, describe_contents(&copying)))
        while (copied < queue.count && copy_if_there_is_room(&copying, queue.items[copied].table))
            copied++;
    sqlite3_finalize(copying.add_text);
    map_free(&copying.numbered);
    pool_free(&copying.texts);
    saved_file_close(&copying.file->profile);
    return queue.count - copied;
}
