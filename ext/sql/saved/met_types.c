#include "sql/saved/met_types.h"

#include <inttypes.h>

static const char *const key_names[TYPE_KEYS] = {"type_id", "member_id", "type"};

// By its name, such as `owner_member_id` or `writer_type`. TYPE_KEYS if it is no key.
static enum type_key key_in(const struct schema *schema, const struct bound_column *column)
{
    if (ends_with(column->name, key_names[BY_TYPE_ID]))
        return BY_TYPE_ID;
    if (ends_with(column->name, key_names[BY_MEMBER_ID]))
        return BY_MEMBER_ID;
    // `field_type` and an event's `type` have no id beside them.
    LOCAL_TEXT(id_name);
    text_format(&id_name, "%s_id", column->name);
    bool is_name = ends_with(column->name, key_names[BY_TYPE_NAME]) && schema_find(schema, text_string(&id_name)) >= 0;
    return is_name ? BY_TYPE_NAME : TYPE_KEYS;
}

bool met_types_begin_table(struct met_types *met, const struct schema *schema)
{
    met->columns.count = 0;
    for (size_t i = 1; i < schema->columns.count; i++) {
        struct key_column column = {(int)i - 1, key_in(schema, &schema->columns.items[i])};
        if (column.key != TYPE_KEYS && !vector_push(&met->columns, column))
            return false;
    }
    return true;
}

// NULL for NULL, and when memory runs out.
static struct met_key *add_key(struct met_types *met, const struct key_column *column, sqlite3_stmt *query)
{
    if (sqlite3_column_type(query, column->column) == SQLITE_NULL)
        return NULL;
    if (column->key != BY_TYPE_NAME)
        return map_put(&met->keys[column->key], &(uint64_t){sqlite3_column_int64(query, column->column)});
    const char *name = (const char *)sqlite3_column_text(query, column->column);
    struct met_key *key = map_put(&met->keys[BY_TYPE_NAME], &(uint64_t){hash_text(name, 0)});
    if (key && !key->name)
        key->name = pool_printable(&met->pool, name);
    return key;
}

bool met_types_add_row(struct met_types *met, sqlite3_stmt *query)
{
    vector_each (column, &met->columns)
        add_key(met, column, query);
    return !memory_failed();
}

struct type_saving {
    struct met_types *met;
    struct profile_writer *writer;
    sqlite3_stmt *queries[TYPE_KEYS];
    int id_column;
    MAP(struct { uint64_t key; }) written; // types, by id
};

static bool write_type(struct type_saving *saving, uint64_t id)
{
    if (map_get(&saving->written, &id))
        return true;
    sqlite3_stmt *query = saving->queries[BY_TYPE_ID];
    sqlite3_bind_int64(query, 1, (int64_t)id);
    while (writer_step(saving->writer, query) && writer_add_row(saving->writer, query)) {
        vector_each (column, &saving->met->columns) {
            struct met_key *key = add_key(saving->met, column, query);
            if (key)
                key->has_rows = true;
        }
    }
    sqlite3_reset(query);
    return task_ok(saving->writer->task) && map_put(&saving->written, &id);
}

static bool write_types_with(struct type_saving *saving, enum type_key kind, struct met_key key)
{
    if (kind == BY_TYPE_ID)
        return write_type(saving, key.key);
    // A member is in one type only, but a name may be that of several.
    if (kind == BY_MEMBER_ID && key.has_rows)
        return true;
    sqlite3_stmt *query = saving->queries[kind];
    if (kind == BY_TYPE_NAME)
        sqlite3_bind_text(query, 1, key.name, -1, SQLITE_STATIC);
    else
        sqlite3_bind_int64(query, 1, (int64_t)key.key);
    while (writer_step(saving->writer, query))
        if (!write_type(saving, sqlite3_column_int64(query, saving->id_column)))
            break;
    sqlite3_reset(query);
    return task_ok(saving->writer->task);
}

static bool write_all(struct type_saving *saving)
{
    for (enum type_key kind = 0; kind < TYPE_KEYS; kind++) {
        saving->queries[kind] = writer_prepare(saving->writer, key_names[kind]);
        if (!saving->queries[kind])
            return false;
        // The list grows on the way.
        for (size_t i = 0; i < saving->met->keys[kind].count; i++)
            if (!write_types_with(saving, kind, saving->met->keys[kind].items[i]))
                return false;
    }
    return true;
}

// A scalar type has no members. That it has none must be known, or a join would fail on it.
static void list_keys_without_rows(const struct met_types *met, struct text *directory)
{
    for (enum type_key kind = 0; kind < TYPE_KEYS; kind++) {
        text_format(directory, "key\t%s", key_names[kind]);
        vector_each (key, &met->keys[kind]) {
            if (key->has_rows)
                continue;
            if (key->name)
                text_format(directory, "\t%s", key->name);
            else
                text_format(directory, "\t%" PRId64, (int64_t)key->key);
        }
        text_add(directory, "\n");
    }
}

bool met_types_write(struct met_types *met, struct profile_writer *writer)
{
    struct type_saving saving = {met, writer, .id_column = schema_find(&writer->schema, key_names[BY_TYPE_ID]) - 1};
    bool is_written = met_types_begin_table(met, &writer->schema) && write_all(&saving);
    for (enum type_key kind = 0; kind < TYPE_KEYS; kind++)
        sqlite3_finalize(saving.queries[kind]);
    map_free(&saving.written);
    const char *note = "it has only the types that its other tables name: ask for them by type, type_id or member_id, "
                       "or save the recording with table=type_members";
    if (!is_written || !writer_end_table(writer, SAVED_IN_PART, note))
        return false;
    list_keys_without_rows(met, &writer->directory);
    return task_ok(writer->task);
}

void met_types_free(struct met_types *met)
{
    for (enum type_key kind = 0; kind < TYPE_KEYS; kind++)
        map_free(&met->keys[kind]);
    pool_free(&met->pool);
    vector_free(&met->columns);
}
