#include "sql/saved/profile.h"

#include "sql/engine/schema.h"
#include "sql/saved/unpacking.h"

#include <zstd.h>
#include <zstd_errors.h>

const char *const saved_state_names[SAVED_STATES] = {"whole", "in part", "fails", "left out"};

bool saved_file_is_damaged(const struct saved_file *file, const char *cause, struct task *task)
{
    return task_fail(task, "%s: this saved profile is damaged: %s; copy or save it again", file->path, cause);
}

// This way of reading refuses a view or a virtual table, and works out no generated column.
static int read_stored_bytes(struct private_database *database, int64_t id, struct text *bytes)
{
    sqlite3_blob *blob = NULL;
    int code = sqlite3_blob_open(database->handle, "main", PACKED_TABLE, "data", id, false, &blob);
    if (code != SQLITE_OK)
        return code;
    bytes->count = sqlite3_blob_bytes(blob);
    if (vector_reserve(bytes, bytes->count + 1))
        code = sqlite3_blob_read(blob, bytes->items, (int)bytes->count, 0);
    else
        code = SQLITE_NOMEM;
    sqlite3_blob_close(blob);
    return code;
}

bool saved_file_read_blob(struct saved_file *file, int64_t id, size_t limit, struct text *bytes, struct task *task)
{
    LOCAL_TEXT(stored);
    int code = read_stored_bytes(file->database, id, &stored);
    if (code == SQLITE_ERROR)
        return saved_file_is_damaged(file, "a blob of " PACKED_TABLE " is missing", task);
    if (code != SQLITE_OK)
        return saved_file_is_damaged(file, database_failure(file->database, code), task);
    unsigned long long size = ZSTD_getFrameContentSize(stored.items, stored.count);
    if (size > limit)
        return saved_file_is_damaged(file, "a blob is not zstd, or is too large", task);
    if (!vector_reserve(bytes, size + 1))
        return false;
    size_t result = ZSTD_decompress(bytes->items, size, stored.items, stored.count);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        memory_note_failure();
    if (result != size)
        return saved_file_is_damaged(file, "a blob fails its checksum", task);
    text_truncate(bytes, size);
    return true;
}

// The next of a line's fields, which tabs divide; empty if there are no more.
static const char *take_field(struct saved_file *file, char **line)
{
    const char *field = strsep(line, "\t");
    const char *printable = pool_printable(&file->pool, field ? field : "");
    return printable ? printable : "";
}

static bool read_fact(struct saved_file *file, char *line)
{
    struct saved_fact fact;
    fact.key = take_field(file, &line);
    fact.value = take_field(file, &line);
    return vector_push(&file->profile.facts, fact);
}

static bool read_warning(struct saved_file *file, char *line)
{
    struct problem problem = {.kind = take_field(file, &line)};
    problem.subject = take_field(file, &line);
    problem.advice = take_field(file, &line);
    return vector_push(&file->profile.warnings, problem);
}

static bool read_table(struct saved_file *file, char *line)
{
    struct saved_table table = {.name = take_field(file, &line)};
    const char *state = take_field(file, &line);
    // A state that a later release adds counts as left out.
    while (table.state < SAVED_LEFT_OUT && strcmp(state, saved_state_names[table.state]) != 0)
        table.state++;
    table.note = take_field(file, &line);
    return vector_push(&file->tables, table);
}

// A guide has no guide itself, so reading one table never leads through many.
static bool read_guide(struct saved_file *file, struct saved_table *table, char *line)
{
    const struct saved_table *guide = saved_file_table(file, take_field(file, &line));
    if (!guide || guide == table || guide->guide_name || guide->parts.count != 1)
        return false;
    table->guide_name = guide->name;
    return true;
}

static bool read_column(struct saved_file *file, struct saved_table *table, char *line)
{
    struct saved_column column = {.name = take_field(file, &line)};
    const char *type = take_field(file, &line);
    while (column.type <= COLUMN_BLOB && strcmp(type, column_type_name(column.type)) != 0)
        column.type++;
    return column.type <= COLUMN_BLOB && !table->parts.count && table->columns.count < MOST_SAVED_COLUMNS &&
           vector_push(&table->columns, column);
}

static bool read_part(struct saved_file *file, struct saved_table *table, char *line)
{
    struct saved_part part;
    part.rows = strtoull(take_field(file, &line), NULL, 10);
    part.first_blob = strtoll(take_field(file, &line), NULL, 10);
    if (part.rows > MOST_PART_ROWS || part.rows * table->columns.count > MOST_PART_CELLS || !table->columns.count)
        return false;
    if (part.first_blob <= DIRECTORY_BLOB || part.first_blob > INT32_MAX)
        return false;
    // No two parts share a blob, so a small file cannot claim endless rows.
    if (table->parts.count && part.first_blob < vector_last(&table->parts)->first_blob + (int64_t)table->columns.count)
        return false;
    table->rows += (int64_t)part.rows;
    file->profile.most_rows = table->rows > file->profile.most_rows ? table->rows : file->profile.most_rows;
    return vector_push(&table->parts, part);
}

// A key's name, then the values that were looked up and found no rows.
static bool read_key(struct saved_file *file, struct saved_table *table, char *line)
{
    int index = saved_table_column(table, take_field(file, &line));
    if (index < 0)
        return false;
    struct saved_column *column = &table->columns.items[index];
    column->is_key = true;
    while (line) {
        const char *value = take_field(file, &line);
        uint64_t key = column->type == COLUMN_TEXT ? hash_text(value, 0) : (uint64_t)strtoll(value, NULL, 10);
        if (!map_put(&column->had, &key))
            return false;
    }
    return true;
}

// A kind of line that a later release adds is passed over.
static bool read_line(struct saved_file *file, char *line)
{
    const char *kind = strsep(&line, "\t");
    struct saved_table *table = file->tables.count ? vector_last(&file->tables) : NULL;
    if (same_text(kind, "fact"))
        return read_fact(file, line);
    if (same_text(kind, "warning"))
        return read_warning(file, line);
    if (same_text(kind, "guide"))
        return table && read_guide(file, table, line);
    if (same_text(kind, "table"))
        return read_table(file, line);
    if (same_text(kind, "column"))
        return table && read_column(file, table, line);
    if (same_text(kind, "part"))
        return table && read_part(file, table, line);
    if (same_text(kind, "key"))
        return table && read_key(file, table, line);
    return true;
}

static bool read_directory(struct saved_file *file, struct task *task)
{
    LOCAL_TEXT(directory);
    if (!saved_file_read_blob(file, DIRECTORY_BLOB, MOST_DIRECTORY_BYTES, &directory, task))
        return false;
    for (char *rest = directory.items; rest;)
        if (!read_line(file, strsep(&rest, "\n")))
            return saved_file_is_damaged(file, "its directory cannot be read", task);
    return task_ok(task);
}

static bool check_blobs(struct saved_profile *profile, struct task *task)
{
    struct saved_file *file = (struct saved_file *)profile;
    LOCAL_TEXT(bytes);
    vector_each (table, &file->tables)
        vector_each (part, &table->parts)
            for (int64_t i = 0; (size_t)i < table->columns.count; i++)
                if (!task_continues(task, "checking a saved profile", -1) ||
                    !saved_file_read_blob(file, part->first_blob + i, MOST_PART_BYTES, &bytes, task))
                    return false;
    return true;
}

static struct saved_file *create(const char *path)
{
    struct saved_file *file = memory_zeroed(1, sizeof *file);
    if (!file)
        return NULL;
    file->profile.check = check_blobs;
    file->profile.close = saved_file_close;
    file->path = pool_printable(&file->pool, path);
    file->database = &file->own_database;
    return file;
}

static bool open_database(struct saved_file *file, int descriptor, uint32_t version, struct task *task)
{
    int code = database_open(file->database, descriptor, false);
    if (version > FORMAT_VERSION)
        return task_fail(task,
                         "%s: a later dtprof saved it in format %u, and this one reads format %d; upgrade dtprof, or "
                         "read it with plain sqlite3",
                         file->path, version, FORMAT_VERSION);
    if (code == SQLITE_OK)
        code = sqlite3_db_config(file->database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, false, NULL);
    if (code == SQLITE_OK)
        code = database_run(file->database, "PRAGMA cell_size_check = 1");
    return code == SQLITE_OK || saved_file_is_damaged(file, database_failure(file->database, code), task);
}

struct saved_profile *saved_file_open(const char *path, int descriptor, struct task *task)
{
    enum { VERSION_OFFSET = 60 };
    uint8_t version[4] = {0};
    file_read_at(descriptor, version, sizeof version, VERSION_OFFSET);
    struct saved_file *file = create(path);
    if (!file) {
        file_close(&descriptor);
        return NULL;
    }
    if (open_database(file, descriptor, load_u32(version, true), task) && read_directory(file, task))
        return &file->profile;
    saved_file_close(&file->profile);
    return NULL;
}

struct saved_file *saved_file_over(const char *path, struct private_database *database, struct task *task)
{
    struct saved_file *file = create(path);
    if (!file)
        return NULL;
    file->database = database;
    if (read_directory(file, task))
        return file;
    saved_file_close(&file->profile);
    return NULL;
}

void saved_file_close(struct saved_profile *profile)
{
    struct saved_file *file = (struct saved_file *)profile;
    // First, since a part keeps a part of its guide, which needs that table.
    vector_each (table, &file->tables)
        unpacked_part_release(table->last_read);
    vector_each (table, &file->tables) {
        vector_each (column, &table->columns)
            map_free(&column->had);
        vector_free(&table->columns);
        vector_free(&table->parts);
    }
    vector_free(&file->tables);
    vector_free(&profile->facts);
    vector_free(&profile->warnings);
    database_close(&file->own_database);
    pool_free(&file->pool);
    free(file);
}

struct saved_table *saved_file_table(const struct saved_file *file, const char *name)
{
    vector_each (table, &file->tables)
        if (same_text(table->name, name))
            return table;
    return NULL;
}

int saved_table_column(const struct saved_table *table, const char *name)
{
    vector_each (column, &table->columns)
        if (same_text(column->name, name))
            return (int)(column - table->columns.items);
    return -1;
}
