#include "sql/saved/plain_copies.h"

#include "sql/saved/plain_views.h"

enum { LEAST_ROW_BYTES = 10, USUAL_HOT_ROW_BYTES = 40, ROOM_FOR_HOT_ROWS = 150000, ROOM_FOR_NOTES = 8192 };

// A row's heat is the samples that `source` has for its `key`; without a key, its own. A table's share is of
// the room for hot rows.
static const struct detailed_table {
    const char *name;
    int share;
    const char *key, *source;
} detailed_tables[] = {
    {"own_line_counts", 1},
    {"type_members", 2, "member_id", "data_types"},
    {"frames", 2, "stack_id", "stack_counts"},
    {"source_frames", 1, "stack_id", "stack_counts"},
    {"inlines", 1, "address", "sample_counts"},
    {"instructions", 1, "address", "sample_counts"},
    {"report_own_lines", 1},
    {"report_layout", 4},
    {"report_annotate", 6},
};

static bool is_detailed(const struct saved_table *table)
{
    for (size_t i = 0; i < LENGTH(detailed_tables); i++)
        if (same_text(detailed_tables[i].name, table->name))
            return true;
    return false;
}

static int describe_contents(struct private_database *database, const struct saved_file *file)
{
    int code = database_run(database, "CREATE TABLE saved_facts(key TEXT, value TEXT);"
                                      "CREATE TABLE saved_contents(name TEXT, state TEXT, rows INTEGER, note TEXT, "
                                      "plain_rows INTEGER)");
    vector_each (fact, &file->profile.facts)
        if (code == SQLITE_OK)
            code = database_run(database, "INSERT INTO saved_facts VALUES (%Q, %Q)", fact->key, fact->value);
    vector_each (table, &file->tables)
        if (code == SQLITE_OK)
            code = database_run(database, "INSERT INTO saved_contents VALUES (%Q, %Q, iif(%d, %lld, NULL), %Q, NULL)",
                                table->name, saved_state_names[table->state], saved_table_has_rows(table),
                                (sqlite3_int64)table->rows, *table->note ? table->note : NULL);
    return code;
}

static bool note_copy(struct plain_writer *plain, struct saved_table *table, int64_t rows)
{
    unpacked_part_release(table->last_read);
    table->last_read = NULL;
    static const char update[] = "UPDATE saved_contents SET plain_rows = %lld WHERE name = %Q";
    return writer_check(plain->writer,
                        database_run(&plain->writer->database, update, (sqlite3_int64)rows, table->name));
}

static int64_t room_within(const struct plain_writer *plain, int64_t most_bytes)
{
    return most_bytes - database_size(&plain->writer->database);
}

static bool copy_whole(struct plain_writer *plain, struct saved_table *table, int64_t most_bytes)
{
    if (plain_view_write(plain, table))
        return note_copy(plain, table, table->rows);
    if (table->rows <= MOST_ROWS_IN_FULL)
        most_bytes = INT64_MAX;
    return task_ok(plain->writer->task) && table->rows * LEAST_ROW_BYTES <= room_within(plain, most_bytes) &&
           plain_table_write(plain, table, NULL, most_bytes) && note_copy(plain, table, table->rows);
}

// An integer column of a table's first part.
struct first_cells {
    struct unpacked_part *part;
    const struct unpacked_column *column;
    size_t rows; // 0 if there is no such column
};

static void first_cells_release(struct first_cells *cells)
{
    unpacked_part_release(cells->part);
}

static struct first_cells first_cells_of(struct plain_writer *plain, const char *table_name, const char *column)
{
    struct first_cells cells = {0};
    struct saved_table *table = saved_file_table(plain->file, table_name);
    int index = table && table->parts.count ? saved_table_column(table, column) : -1;
    if (index >= 0)
        cells.part = unpacked_part_get(plain->file, table, 0);
    if (cells.part)
        cells.column = unpack_column(cells.part, index, plain->writer->task);
    if (cells.column)
        cells.rows = cells.part->part->rows;
    return cells;
}

struct heated {
    uint64_t key;
    int64_t samples;
};
typedef MAP(struct heated) heat_map;

static void sum_heat(struct plain_writer *plain, const struct detailed_table *detailed, heat_map *heat)
{
    struct first_cells keys CLEANUP(first_cells_release) = first_cells_of(plain, detailed->source, detailed->key);
    struct first_cells samples CLEANUP(first_cells_release) = first_cells_of(plain, detailed->source, "samples");
    for (size_t row = 0; row < keys.rows && row < samples.rows; row++) {
        struct heated *entry = map_put(heat, &(uint64_t){unpacked_cell(keys.column, row).integer});
        if (entry)
            entry->samples += unpacked_cell(samples.column, row).integer;
    }
}

// Rows that share a key stay together.
struct ranked {
    uint64_t coldness;
    int64_t key;
    uint32_t row;
};
typedef VECTOR(struct ranked) ranking;

static void rank_rows(struct plain_writer *plain, const struct detailed_table *detailed, ranking *rows)
{
    heat_map heat CLEANUP(map_free) = {0};
    if (detailed->key)
        sum_heat(plain, detailed, &heat);
    struct first_cells cells CLEANUP(first_cells_release) =
        first_cells_of(plain, detailed->name, detailed->key ? detailed->key : "samples");
    for (size_t row = 0; row < cells.rows; row++) {
        int64_t samples = unpacked_cell(cells.column, row).integer, key = (int64_t)row;
        if (detailed->key) {
            key = samples;
            const struct heated *entry = map_get(&heat, &(uint64_t){key});
            samples = entry ? entry->samples : 0;
        }
        if (samples > 0)
            (void)vector_push(rows, (struct ranked){INT64_MAX - samples, key, row});
    }
    vector_sort_by(rows, coldness);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void choose_hottest(const ranking *rows, size_t wanted, row_list *chosen)
{
    chosen->count = 0;
    vector_each (ranked, rows) {
        if (chosen->count >= wanted && ranked->key != ranked[-1].key)
            break;
        (void)vector_push(chosen, ranked->row);
    }
    vector_sort(chosen, compare_rows);
}

// As many as fit in `room`, and a few in any case.
static bool copy_hottest(struct plain_writer *plain, const struct detailed_table *detailed, int64_t room)
{
    struct saved_table *table = saved_file_table(plain->file, detailed->name);
    ranking rows AUTO_FREE = {0};
    row_list chosen AUTO_FREE = {0};
    rank_rows(plain, detailed, &rows);
    int64_t most_bytes = database_size(&plain->writer->database) + room;
    for (int64_t wanted = room / USUAL_HOT_ROW_BYTES; rows.count && task_ok(plain->writer->task);
         wanted = wanted * 3 / 4) {
        bool is_fewest = wanted <= MOST_ROWS_IN_FULL;
        choose_hottest(&rows, is_fewest ? MOST_ROWS_IN_FULL : wanted, &chosen);
        if (plain_table_write(plain, table, &chosen, is_fewest ? INT64_MAX : most_bytes))
            return note_copy(plain, table, (int64_t)chosen.count);
    }
    return task_ok(plain->writer->task) && plain_refusal_write(plain, table);
}

static size_t copy_detailed_tables(struct plain_writer *plain, int64_t most_bytes)
{
    const struct detailed_table *cut[LENGTH(detailed_tables)];
    size_t cut_count = 0;
    for (size_t i = 0; i < LENGTH(detailed_tables); i++) {
        struct saved_table *table = saved_file_table(plain->file, detailed_tables[i].name);
        if (table && saved_table_has_rows(table) && !copy_whole(plain, table, most_bytes - ROOM_FOR_HOT_ROWS))
            cut[cut_count++] = &detailed_tables[i];
    }
    int shares = 0;
    for (size_t i = 0; i < cut_count; i++)
        shares += cut[i]->share;
    for (size_t i = 0; i < cut_count; i++) {
        copy_hottest(plain, cut[i], room_within(plain, most_bytes - ROOM_FOR_NOTES) * cut[i]->share / shares);
        shares -= cut[i]->share;
    }
    return cut_count;
}

// A view needs what it reads to be there: the file has `sample_counts` before the other counts, and reports after
// tables.
static bool copy_other_tables(struct plain_writer *plain)
{
    vector_each (table, &plain->file->tables) {
        if (!saved_table_has_rows(table))
            plain_refusal_write(plain, table);
        else if (!is_detailed(table))
            copy_whole(plain, table, INT64_MAX);
        if (!task_ok(plain->writer->task))
            return false;
    }
    return true;
}

size_t plain_copies_write(struct profile_writer *writer, int64_t most_bytes)
{
    struct plain_writer plain = {writer, saved_file_over(writer->path, &writer->database, writer->task)};
    if (!plain.file)
        return 0;
    size_t cut_count = 0;
    if (writer_check(writer, describe_contents(&writer->database, plain.file)) &&
        writer_check(writer, plain_values_open(&plain.values, &writer->database)) && copy_other_tables(&plain))
        cut_count = copy_detailed_tables(&plain, most_bytes);
    plain_values_close(&plain.values);
    saved_file_close(&plain.file->profile);
    return cut_count;
}
