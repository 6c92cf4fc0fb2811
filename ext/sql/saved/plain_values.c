#include "sql/saved/plain_values.h"

#include "sql/engine/schema.h"

#define VALUES "dtprof_values"

int plain_values_open(struct plain_values *values, struct private_database *database)
{
    int code = database_run(database, "CREATE TABLE " VALUES "(id INTEGER PRIMARY KEY, value, parent INTEGER)");
    if (code != SQLITE_OK)
        return code;
    return sqlite3_prepare_v2(database->handle, "INSERT INTO " VALUES " VALUES (?, ?, nullif(?, 0))", -1,
                              &values->insert, NULL);
}

void plain_values_close(struct plain_values *values)
{
    sqlite3_finalize(values->insert);
    map_free(&values->known);
    pool_free(&values->texts);
}

void plain_values_settle(struct plain_values *values, bool is_committed)
{
    vector_each (value, &values->known) {
        if (is_committed)
            value->is_committed = value->is_stored;
        else
            value->is_stored = value->is_committed;
    }
}

int plain_bind(sqlite3_stmt *statement, int parameter, union cell cell, enum column_type type)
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

static int number_value(struct plain_values *values, struct plain_value_key key, uint32_t *number)
{
    struct plain_value *value = map_put(&values->known, &key);
    if (!value)
        return SQLITE_NOMEM;
    *number = value - values->known.items + 1;
    if (value->is_stored)
        return SQLITE_OK;
    value->is_stored = true;
    sqlite3_bind_int64(values->insert, 1, *number);
    if (key.text)
        sqlite3_bind_text(values->insert, 2, key.text, -1, SQLITE_STATIC);
    else
        sqlite3_bind_int64(values->insert, 2, key.name);
    sqlite3_bind_int64(values->insert, 3, key.parent);
    return statement_run(values->insert);
}

static int number_text(struct plain_values *values, const char *text, size_t size, uint32_t *number)
{
    const char *interned = pool_intern(&values->texts, text, size);
    return interned ? number_value(values, (struct plain_value_key){interned}, number) : SQLITE_NOMEM;
}

static int number_path(struct plain_values *values, const char *text, uint32_t *number)
{
    for (*number = 0;; text++) {
        size_t size = strcspn(text, ";");
        struct plain_value_key step = {.parent = *number};
        int code = number_text(values, text, size, &step.name);
        if (code == SQLITE_OK)
            code = number_value(values, step, number);
        text += size;
        if (code != SQLITE_OK || !*text)
            return code;
    }
}

static bool holds_paths(const char *column)
{
    return same_text(column, "folded");
}

int plain_bind_text_number(struct plain_values *values, sqlite3_stmt *statement, int parameter, const char *column,
                           const char *text)
{
    if (!text)
        return sqlite3_bind_null(statement, parameter);
    uint32_t number = 0;
    int code =
        holds_paths(column) ? number_path(values, text, &number) : number_text(values, text, strlen(text), &number);
    return code == SQLITE_OK ? sqlite3_bind_int64(statement, parameter, number) : code;
}

void plain_add_text_lookup(struct text *sql, const char *column, const char *number)
{
    if (!holds_paths(column)) {
        text_format(sql, "(SELECT value FROM " VALUES " WHERE id = %s)", number);
        return;
    }
    text_format(sql,
                "(WITH RECURSIVE up(id, rest) AS (SELECT %s, NULL UNION ALL "
                "SELECT step.parent, name.value || coalesce(';' || rest, '') FROM up "
                "JOIN " VALUES " step ON step.id = up.id JOIN " VALUES " name ON name.id = step.value) "
                "SELECT rest FROM up WHERE id IS NULL)",
                number);
}
