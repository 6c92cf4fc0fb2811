#include "sql/saved/gathering.h"

bool gathered_add_column(struct gathered_part *part, const char *name, enum column_type type)
{
    const char *copy = pool_intern(&part->names, name, strlen(name));
    return copy && vector_push(&part->columns, (struct gathered_column){copy, type});
}

const struct gathered_column *gathered_column_named(const struct gathered_part *part, const char *name)
{
    vector_each (column, &part->columns)
        if (same_text(column->name, name))
            return column;
    return NULL;
}

static bool same_bytes(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

bool gathered_same(const struct gathered_value *a, const struct gathered_value *b)
{
    if (!a || !b)
        return a == b;
    return a->key == b->key && same_bytes(a->bytes, b->bytes);
}

bool gathered_push(struct gathered_column *column, const struct gathered_value *value)
{
    if (!value)
        return vector_push(&column->numbers, 0);
    size_t known = column->values.count;
    struct gathered_value *entry = map_put(&column->values, &value->key);
    if (!entry)
        return false;
    if (column->values.count > known)
        *entry = *value;
    return vector_push(&column->numbers, entry - column->values.items + 1);
}

// Other bytes with the same hash get the next key.
static bool push_bytes(struct gathered_part *part, struct gathered_column *column, const void *data, size_t size)
{
    struct gathered_value value = {hash_bytes(data, size, 0), {data, size}};
    const struct gathered_value *known = map_get(&column->values, &value.key);
    while (known && !same_bytes(known->bytes, value.bytes)) {
        value.key++;
        known = map_get(&column->values, &value.key);
    }
    if (known)
        return vector_push(&column->numbers, known - column->values.items + 1);
    value.bytes.data = (uint8_t *)arena_copy_text(&part->arena, data, size);
    part->bytes += size;
    return value.bytes.data && gathered_push(column, &value);
}

static bool push_result(struct gathered_part *part, struct gathered_column *column, sqlite3_value *result)
{
    if (sqlite3_value_type(result) == SQLITE_NULL)
        return gathered_push(column, NULL);
    if (column->type == COLUMN_TEXT || column->type == COLUMN_BLOB) {
        const void *data = column->type == COLUMN_TEXT ? sqlite3_value_text(result) : sqlite3_value_blob(result);
        if (!data && column->type == COLUMN_TEXT)
            memory_note_failure();
        return data ? push_bytes(part, column, data, sqlite3_value_bytes(result)) : push_bytes(part, column, "", 0);
    }
    union cell cell = integer_cell(sqlite3_value_int64(result));
    if (column->type == COLUMN_REAL)
        cell.real = sqlite3_value_double(result);
    return gathered_push(column, &(struct gathered_value){cell.integer});
}

bool gathered_add_row(struct gathered_part *part, sqlite3_stmt *statement)
{
    struct gathered_column *columns = part->columns.items + (part->guide != NULL);
    for (int i = 0; columns + i <= vector_last(&part->columns); i++)
        if (!push_result(part, &columns[i], sqlite3_column_value(statement, i)))
            return false;
    part->rows++;
    return true;
}

static uint64_t key_of_row(const struct gathered_column *const *keys, size_t row)
{
    uint64_t hash = 0;
    for (; *keys; keys++) {
        const struct gathered_value *value = gathered_at(*keys, row);
        hash = hash_mix(hash, value ? value->key : 0);
    }
    return hash;
}

bool gathered_find_guide_rows(struct gathered_part *part, const char *const *key_names)
{
    const struct gathered_column *keys[MOST_GUIDE_KEYS + 1] = {0}, *guide_keys[MOST_GUIDE_KEYS + 1] = {0};
    for (size_t i = 0; i < MOST_GUIDE_KEYS && key_names[i]; i++) {
        keys[i] = gathered_column_named(part, key_names[i]);
        guide_keys[i] = gathered_column_named(part->guide, key_names[i]);
    }
    struct guide_row {
        uint64_t key, row;
    };
    LOCAL_MAP(struct guide_row, rows);
    for (size_t row = 0; row < part->guide->rows; row++) {
        struct guide_row *entry = map_put(&rows, &(uint64_t){key_of_row(guide_keys, row)});
        if (!entry)
            return false;
        entry->row = row;
    }
    for (size_t row = 0; row < part->rows; row++) {
        const struct guide_row *entry = map_get(&rows, &(uint64_t){key_of_row(keys, row)});
        if (!gathered_push(part->columns.items, entry ? &(struct gathered_value){entry->row} : NULL))
            return false;
    }
    return true;
}

bool gathered_is_full(const struct gathered_part *part)
{
    return part->rows == MOST_PART_ROWS || (part->rows + 1) * part->columns.count > MOST_PART_CELLS ||
           part->bytes > MOST_PART_BYTES / 4;
}

void gathered_empty_column(struct gathered_column *column)
{
    map_free(&column->values);
    vector_free(&column->numbers);
    *column = (struct gathered_column){column->name, column->type};
}

void gathered_drop_rows(struct gathered_part *part)
{
    vector_each (column, &part->columns)
        gathered_empty_column(column);
    arena_free(&part->arena);
    part->rows = part->bytes = 0;
}

void gathered_free(struct gathered_part *part)
{
    gathered_drop_rows(part);
    vector_free(&part->columns);
    pool_free(&part->names);
    *part = (struct gathered_part){0};
}
