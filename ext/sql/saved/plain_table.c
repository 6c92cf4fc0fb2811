#include "sql/saved/plain_table.h"

#define VALUES "dtprof_values"
#define ROWS "dtprof_rows_of_"

enum { MOST_ROWS_IN_FULL = 200 };

enum column_form { IN_FULL, NUMBERED, CONSTANT, LEFT_OUT };

struct copying {
    struct plain_writer *plain;
    struct private_database *database;
    struct saved_table *table;
    const char *name;
    const row_choice *choice;

    bool is_view;
    enum column_form forms[MOST_SAVED_COLUMNS];
    sqlite3_stmt *insert;
};

bool plain_writer_open(struct plain_writer *plain)
{
    struct private_database *database = &plain->writer->database;
    int code = database_run(database, "CREATE TABLE " VALUES "(id INTEGER PRIMARY KEY, value)");
    if (code == SQLITE_OK)
        code =
            sqlite3_prepare_v2(database->handle, "INSERT INTO " VALUES " VALUES (?, ?)", -1, &plain->add_value, NULL);
    return writer_check(plain->writer, code);
}

void plain_writer_close(struct plain_writer *plain)
{
    sqlite3_finalize(plain->add_value);
    map_free(&plain->values);
    pool_free(&plain->texts);
}

static bool is_stored(enum column_form form)
{
    return form == IN_FULL || form == NUMBERED;
}

static bool is_constant(const struct unpacked_column *column, size_t rows)
{
    for (size_t row = 1; row < rows; row++)
        if (unpacked_cell(column, row).integer != unpacked_cell(column, 0).integer)
            return false;
    return true;
}

// Such as percentages, and the ids of types.
static bool repeats_long_numbers(const struct unpacked_column *column, size_t rows)
{
    if (column->coding != CODING_LISTED || column->value_count > rows / 4)
        return false;
    for (size_t i = 1; i < column->value_count; i++)
        if (column->values[i].integer > INT32_MAX)
            return true;
    return false;
}

// `first` is the table's first part; NULL if it has no rows.
static enum column_form choose_form(const struct copying *copying, const struct unpacked_part *first, size_t index)
{
    const struct saved_column *column = &copying->table->columns.items[index];
    if (same_text(column->name, GUIDE_ROW))
        return LEFT_OUT;
    if (!copying->is_view || !first || column->type == COLUMN_BLOB)
        return IN_FULL;
    const struct unpacked_column *values = &first->columns[index];
    if (column->type != COLUMN_REAL && copying->table->parts.count == 1 && is_constant(values, first->part->rows))
        return CONSTANT;
    return column->type == COLUMN_TEXT || repeats_long_numbers(values, first->part->rows) ? NUMBERED : IN_FULL;
}

// The cast makes it compare as a column of its type does.
static void add_expression(sqlite3_str *view, const struct saved_column *column, enum column_form form,
                           union cell first)
{
    if (form == IN_FULL) {
        sqlite3_str_appendf(view, "r.\"%w\" AS \"%w\"", column->name, column->name);
        return;
    }
    sqlite3_str_appendall(view, "CAST(");
    if (form == NUMBERED)
        sqlite3_str_appendf(view, "(SELECT value FROM " VALUES " WHERE id = r.\"%w\")", column->name);
    else if (cell_is_null(first, column->type))
        sqlite3_str_appendall(view, "NULL");
    else if (column->type == COLUMN_TEXT)
        sqlite3_str_appendf(view, "%Q", first.text);
    else
        sqlite3_str_appendf(view, "%lld", (sqlite3_int64)first.integer);
    sqlite3_str_appendf(view, " AS %s) AS \"%w\"", column_type_name(column->type), column->name);
}

static int create_view(struct copying *copying, const struct unpacked_part *first)
{
    sqlite3_str *list = sqlite3_str_new(NULL);
    for (size_t i = 0; i < copying->table->columns.count; i++) {
        if (copying->forms[i] == LEFT_OUT)
            continue;
        sqlite3_str_appendall(list, sqlite3_str_length(list) ? ", " : "");
        add_expression(list, &copying->table->columns.items[i], copying->forms[i],
                       unpacked_cell(&first->columns[i], 0));
    }
    char *columns = sqlite3_str_finish(list);
    int code = SQLITE_NOMEM;
    if (columns)
        code = database_run(copying->database, "CREATE VIEW \"%w\" AS SELECT %s FROM \"" ROWS "%w\" r", copying->name,
                            columns, copying->name);
    sqlite3_free(columns);
    return code;
}

static int create_table(struct copying *copying, const struct unpacked_part *first)
{
    LOCAL_TEXT(columns);
    LOCAL_TEXT(values);
    // A table needs a column, even if all of them are constant.
    if (copying->is_view) {
        text_add(&columns, "dtprof_row INTEGER PRIMARY KEY");
        text_add(&values, "NULL");
    }
    for (size_t i = 0; i < copying->table->columns.count; i++) {
        const struct saved_column *column = &copying->table->columns.items[i];
        copying->forms[i] = choose_form(copying, first, i);
        if (!is_stored(copying->forms[i]))
            continue;
        enum column_type type = copying->forms[i] == NUMBERED ? COLUMN_INTEGER : column->type;
        text_format(&columns, "%s\"%s\" %s", columns.count ? ", " : "", column->name, column_type_name(type));
        text_format(&values, "%s?%zu", values.count ? ", " : "", i + 1);
    }
    const char *prefix = copying->is_view ? ROWS : "";
    LOCAL_TEXT(insert);
    text_format(&insert, "INSERT INTO \"%s%s\" VALUES (%s)", prefix, copying->name, text_string(&values));
    if (memory_failed())
        return SQLITE_NOMEM;
    int code = database_run(copying->database, "CREATE TABLE \"%w%w\"(%s)", prefix, copying->name, columns.items);
    if (code == SQLITE_OK && copying->is_view && first)
        code = create_view(copying, first);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(copying->database->handle, insert.items, -1, &copying->insert, NULL);
    return code;
}

static int bind_cell(sqlite3_stmt *statement, int parameter, union cell cell, enum column_type type)
{
    if (cell_is_null(cell, type))
        return sqlite3_bind_null(statement, parameter);
    switch (type) {
    case COLUMN_INTEGER: return sqlite3_bind_int64(statement, parameter, cell.integer);
    case COLUMN_REAL: return sqlite3_bind_double(statement, parameter, cell.real);
    case COLUMN_TEXT: return sqlite3_bind_text(statement, parameter, cell.text, -1, SQLITE_STATIC);
    default: return sqlite3_bind_blob64(statement, parameter, cell.blob->data, cell.blob->size, SQLITE_STATIC);
    }
}

static int bind_number_of(struct copying *copying, int parameter, union cell cell, enum column_type type)
{
    struct plain_writer *plain = copying->plain;
    if (type == COLUMN_TEXT)
        cell = text_cell(pool_intern(&plain->texts, cell.text, strlen(cell.text)));
    struct value_key key = {type, cell};
    struct numbered_value *value = map_put(&plain->values, &key);
    if (!value || memory_failed())
        return SQLITE_NOMEM;
    sqlite3_bind_int64(copying->insert, parameter, value - plain->values.items);
    if (value->is_stored)
        return SQLITE_OK;
    value->is_stored = true;
    sqlite3_bind_int64(plain->add_value, 1, value - plain->values.items);
    int code = bind_cell(plain->add_value, 2, cell, type);
    return code == SQLITE_OK ? statement_run(plain->add_value) : code;
}

static int copy_row(struct copying *copying, const struct unpacked_part *part, size_t row)
{
    int code = SQLITE_OK;
    for (int i = 0; code == SQLITE_OK && (size_t)i < copying->table->columns.count; i++) {
        enum column_type type = copying->table->columns.items[i].type;
        union cell cell = unpacked_cell(&part->columns[i], row);
        if (copying->forms[i] == NUMBERED && !cell_is_null(cell, type))
            code = bind_number_of(copying, i + 1, cell, type);
        else if (is_stored(copying->forms[i]))
            code = bind_cell(copying->insert, i + 1, cell, type);
    }
    return code == SQLITE_OK ? statement_run(copying->insert) : code;
}

static bool has_room(const struct copying *copying)
{
    return task_continues(copying->plain->writer->task, "saving plain copies", -1) &&
           database_size(copying->database) <= copying->plain->most_bytes;
}

static bool copy_part(struct copying *copying, struct unpacked_part *part)
{
    struct profile_writer *writer = copying->plain->writer;
    for (size_t i = 0; i < copying->table->columns.count; i++)
        if (!unpack_column(part, i, writer->task))
            return false;
    int code = copying->insert ? SQLITE_OK : create_table(copying, part);
    size_t count = copying->choice ? copying->choice->count : part->part->rows;
    for (size_t i = 0; code == SQLITE_OK && i < count; i++) {
        if (i % 4096 == 0 && !has_room(copying))
            return false;
        code = copy_row(copying, part, copying->choice ? copying->choice->items[i] : i);
    }
    return writer_check(writer, code);
}

static bool copy_rows(struct copying *copying)
{
    struct saved_table *table = copying->table;
    if (!table->rows)
        return writer_check(copying->plain->writer, create_table(copying, NULL));
    size_t parts = copying->choice ? 1 : table->parts.count;
    for (size_t i = 0; i < parts; i++) {
        struct unpacked_part *part = unpacked_part_get(copying->plain->file, table, i);
        bool is_copied = part && copy_part(copying, part);
        unpacked_part_release(part);
        if (!is_copied)
            return false;
    }
    return has_room(copying);
}

bool plain_table_write(struct plain_writer *plain, struct saved_table *table, const char *name,
                       const row_choice *choice)
{
    struct profile_writer *writer = plain->writer;
    struct copying copying = {plain, &writer->database, table, name, choice, table->rows > MOST_ROWS_IN_FULL};
    bool is_copied = writer_check(writer, database_run(copying.database, "BEGIN")) && copy_rows(&copying);
    sqlite3_finalize(copying.insert);
    unpacked_part_release(table->last_read);
    table->last_read = NULL;
    vector_each (value, &plain->values) {
        if (is_copied)
            value->is_committed = value->is_stored;
        else
            value->is_stored = value->is_committed;
    }
    return task_ok(writer->task) &&
           writer_check(writer, database_run(copying.database, is_copied ? "COMMIT" : "ROLLBACK")) && is_copied;
}
