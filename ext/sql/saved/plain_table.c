#include "sql/saved/plain_table.h"

#define IN_PART "/* only its hottest rows: see saved_contents */"

struct copying {
    struct plain_writer *plain;
    struct private_database *database;
    struct saved_table *table;
    const row_list *chosen;
    int64_t most_bytes;

    struct sheet sheet;
    size_t part;
    struct text selects; // one for each part so far
};

// One table that is being filled.
struct store {
    struct text name, columns, parameters;
    sqlite3_stmt *insert;
};

static void store_free(struct store *store)
{
    sqlite3_finalize(store->insert);
    free(store->name.items);
    free(store->columns.items);
    free(store->parameters.items);
}

static void store_add_column(struct store *store, const char *name, const char *type)
{
    text_format(&store->columns, "%s\"%s\" %s", store->columns.count ? ", " : "", name, type);
    text_add(&store->parameters, store->parameters.count ? ", ?" : "?");
}

static bool store_create(struct copying *copying, struct store *store)
{
    LOCAL_TEXT(insert);
    text_format(&insert, "INSERT INTO \"%s\" VALUES (%s)", text_string(&store->name), text_string(&store->parameters));
    if (memory_failed())
        return false;
    int code = database_run(copying->database, "CREATE TABLE \"%w\"(%s)", store->name.items, store->columns.items);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(copying->database->handle, insert.items, -1, &store->insert, NULL);
    return writer_check(copying->plain->writer, code);
}

static bool has_room(const struct copying *copying)
{
    return task_continues(copying->plain->writer->task, "saving plain copies", -1) &&
           database_size(copying->database) <= copying->most_bytes;
}

// `code` is that of binding the row.
static bool store_add_row(struct copying *copying, struct store *store, size_t row, int code)
{
    if (code == SQLITE_OK)
        code = statement_run(store->insert);
    return writer_check(copying->plain->writer, code) && ((row + 1) % 4096 || has_room(copying));
}

static bool write_in_full(struct copying *copying)
{
    const struct sheet *sheet = &copying->sheet;
    struct store store CLEANUP(store_free) = {0};
    text_add(&store.name, copying->table->name);
    vector_each (column, &copying->table->columns)
        if (!same_text(column->name, GUIDE_ROW))
            store_add_column(&store, column->name, column_type_name(column->type));
    if (!store_create(copying, &store))
        return false;
    for (size_t row = 0; row < sheet->rows; row++) {
        int code = SQLITE_OK, parameter = 0;
        vector_each (column, &sheet->columns)
            if (code == SQLITE_OK)
                code = plain_bind(store.insert, ++parameter, sheet_cell(sheet, column, row), column->saved->type);
        if (!store_add_row(copying, &store, row, code))
            return false;
    }
    return true;
}

static bool has_table(const struct sheet *sheet, int bundle)
{
    return bundle != NO_BUNDLE && sheet->bundles.items[bundle].has_table;
}

// With NO_BUNDLE, the table of the rows themselves.
static void add_store_name(const struct copying *copying, int bundle, struct text *name)
{
    text_format(name, "dtprof_%s_%zu", copying->table->name, copying->part);
    if (bundle != NO_BUNDLE)
        text_format(name, "_%d", bundle);
}

static bool is_stored_in(const struct sheet *sheet, const struct sheet_column *column, int bundle)
{
    if (bundle == NO_BUNDLE)
        return column->bundle != NO_BUNDLE && !has_table(sheet, column->bundle);
    return column->bundle == bundle;
}

static int bind_columns(struct copying *copying, struct store *store, int bundle, size_t row, int parameter)
{
    const struct sheet *sheet = &copying->sheet;
    int code = SQLITE_OK;
    vector_each (column, &sheet->columns) {
        if (code != SQLITE_OK || !is_stored_in(sheet, column, bundle))
            continue;
        union cell cell = sheet_cell(sheet, column, row);
        if (column->saved->type == COLUMN_TEXT)
            code = plain_bind_text_number(&copying->plain->values, store->insert, ++parameter, column->saved->name,
                                          cell.text);
        else
            code = plain_bind(store->insert, ++parameter, cell, column->saved->type);
    }
    return code;
}

static bool create_store(struct copying *copying, struct store *store, int bundle)
{
    add_store_name(copying, bundle, &store->name);
    vector_each (column, &copying->sheet.columns) {
        enum column_type type = column->saved->type == COLUMN_TEXT ? COLUMN_INTEGER : column->saved->type;
        if (is_stored_in(&copying->sheet, column, bundle))
            store_add_column(store, column->saved->name, column_type_name(type));
    }
    // A table needs a column, even if all of them are constant.
    if (!store->columns.count)
        store_add_column(store, "unused", "");
    return store_create(copying, store);
}

static bool write_bundle(struct copying *copying, int bundle)
{
    const row_list *rows = &copying->sheet.bundles.items[bundle].combinations.first_rows;
    struct store store CLEANUP(store_free) = {0};
    store_add_column(&store, "#", "INTEGER PRIMARY KEY");
    if (!create_store(copying, &store, bundle))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        sqlite3_bind_int64(store.insert, 1, (int64_t)i);
        if (!store_add_row(copying, &store, i, bind_columns(copying, &store, bundle, rows->items[i], 1)))
            return false;
    }
    return true;
}

static int64_t word_of_row(const struct sheet *sheet, int word, size_t row)
{
    uint64_t numbers = 0;
    vector_each (bundle, &sheet->bundles)
        if (bundle->has_table && bundle->word == word)
            numbers |= (uint64_t)bundle->combinations.numbers[row] << bundle->shift;
    return (int64_t)numbers;
}

static bool write_rows(struct copying *copying)
{
    const struct sheet *sheet = &copying->sheet;
    for (int bundle = 0; (size_t)bundle < sheet->bundles.count; bundle++)
        if (has_table(sheet, bundle) && !write_bundle(copying, bundle))
            return false;
    struct store store CLEANUP(store_free) = {0};
    for (int word = 0; word < sheet->word_count; word++) {
        char name[16];
        store_add_column(&store, sqlite3_snprintf(sizeof name, name, "#%d", word), "INTEGER");
    }
    if (!create_store(copying, &store, NO_BUNDLE))
        return false;
    for (size_t row = 0; row < sheet->rows; row++) {
        for (int word = 0; word < sheet->word_count; word++)
            sqlite3_bind_int64(store.insert, word + 1, word_of_row(sheet, word, row));
        if (!store_add_row(copying, &store, row, bind_columns(copying, &store, NO_BUNDLE, row, sheet->word_count)))
            return false;
    }
    return true;
}

static void add_literal(struct text *sql, union cell cell, enum column_type type)
{
    char *literal = NULL;
    if (type == COLUMN_TEXT || cell_is_null(cell, type))
        literal = sqlite3_mprintf("%Q", type == COLUMN_TEXT ? cell.text : NULL);
    else
        literal = sqlite3_mprintf("%lld", (sqlite3_int64)cell.integer);
    if (literal)
        text_add(sql, literal);
    else
        memory_note_failure();
    sqlite3_free(literal);
}

// Before its base is added.
static void add_stored_value(struct text *sql, const struct sheet *sheet, const struct sheet_column *column)
{
    if (column->bundle == NO_BUNDLE) {
        add_literal(sql, sheet_cell(sheet, column, 0), column->saved->type);
        return;
    }
    LOCAL_TEXT(stored);
    if (has_table(sheet, column->bundle))
        text_format(&stored, "b%d.\"%s\"", column->bundle, column->saved->name);
    else
        text_format(&stored, "r.\"%s\"", column->saved->name);
    if (column->saved->type == COLUMN_TEXT)
        plain_add_text_lookup(sql, column->saved->name, text_string(&stored));
    else
        text_add(sql, text_string(&stored));
}

// The cast makes it compare as a column of its type does.
static void add_result(struct text *sql, const struct sheet *sheet, const struct sheet_column *column)
{
    text_add(sql, "CAST(");
    add_stored_value(sql, sheet, column);
    if (column->base != NO_BASE) {
        text_add(sql, " + coalesce(");
        add_stored_value(sql, sheet, &sheet->columns.items[column->base]);
        text_add(sql, ", 0)");
    }
    text_format(sql, " AS %s) \"%s\"", column_type_name(column->saved->type), column->saved->name);
}

static void add_select(struct copying *copying)
{
    const struct sheet *sheet = &copying->sheet;
    struct text *sql = &copying->selects;
    text_add(sql, sql->count ? " UNION ALL SELECT " : "SELECT ");
    vector_each (column, &sheet->columns) {
        text_add(sql, column == sheet->columns.items ? "" : ", ");
        add_result(sql, sheet, column);
    }
    text_add(sql, " FROM ");
    add_store_name(copying, NO_BUNDLE, sql);
    text_add(sql, " r");
    for (int bundle = 0; (size_t)bundle < sheet->bundles.count; bundle++) {
        if (!has_table(sheet, bundle))
            continue;
        text_add(sql, " LEFT JOIN ");
        add_store_name(copying, bundle, sql);
        const struct bundle *place = &sheet->bundles.items[bundle];
        text_format(sql, " b%d ON b%d.\"#\" = r.\"#%d\" >> %d & %u", bundle, bundle, place->word, place->shift,
                    (unsigned)low_bits(place->bits));
    }
}

static bool copy_part(struct copying *copying, bool is_in_full)
{
    struct task *task = copying->plain->writer->task;
    struct unpacked_part *part = unpacked_part_get(copying->plain->file, copying->table, copying->part);
    bool is_copied = part && sheet_open(&copying->sheet, part, copying->chosen, task);
    if (is_copied && is_in_full) {
        is_copied = write_in_full(copying);
    } else if (is_copied) {
        is_copied = sheet_plan(&copying->sheet, task) && write_rows(copying);
        if (is_copied)
            add_select(copying);
    }
    sheet_free(&copying->sheet);
    unpacked_part_release(part);
    return is_copied && task_ok(task);
}

static bool copy_rows(struct copying *copying)
{
    const struct saved_table *table = copying->table;
    size_t parts = copying->chosen ? 1 : table->parts.count;
    if (!table->rows)
        return write_in_full(copying);
    if (table->rows <= MOST_ROWS_IN_FULL && parts == 1)
        return copy_part(copying, true);
    for (; copying->part < parts; copying->part++)
        if (!copy_part(copying, false))
            return false;
    return writer_check(copying->plain->writer,
                        database_run(copying->database, "CREATE VIEW \"%w\" %s AS %s", table->name,
                                     copying->chosen ? IN_PART : "", copying->selects.items));
}

bool plain_table_write(struct plain_writer *plain, struct saved_table *table, const row_list *chosen,
                       int64_t most_bytes)
{
    struct profile_writer *writer = plain->writer;
    struct copying copying = {plain, &writer->database, table, chosen, most_bytes};
    bool is_copied =
        writer_check(writer, database_run(copying.database, "BEGIN")) && copy_rows(&copying) && has_room(&copying);
    free(copying.selects.items);
    plain_values_settle(&plain->values, is_copied);
    return task_ok(writer->task) &&
           writer_check(writer, database_run(copying.database, is_copied ? "COMMIT" : "ROLLBACK")) && is_copied;
}
