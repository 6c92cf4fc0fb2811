#include "sql/saved/plain_copies.h"

#include "sql/saved/plain_table.h"

enum { TOP_ROWS = 500, ROOM_FOR_TOPS = 150000 };

static int describe_contents(struct private_database *database, const struct saved_file *file)
{
    int code = database_run(database, "CREATE TABLE saved_facts(key TEXT, value TEXT);"
                                      "CREATE TABLE saved_contents(name TEXT, state TEXT, rows INTEGER, note TEXT, "
                                      "plain_copy TEXT)");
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

static bool copy_as(struct plain_writer *plain, struct saved_table *table, const char *name, const row_choice *choice)
{
    static const char note_copy[] = "UPDATE saved_contents SET plain_copy = %Q WHERE name = %Q";
    return plain_table_write(plain, table, name, choice) &&
           writer_check(plain->writer, database_run(&plain->writer->database, note_copy, name, table->name));
}

struct ranked {
    uint64_t key;
    void *table;
    size_t row;
};

static void choose_most_sampled(struct plain_writer *plain, struct saved_table *table, row_choice *choice)
{
    int index = saved_table_column(table, "samples");
    if (index < 0 || table->parts.count != 1)
        return;
    struct unpacked_part *part = unpacked_part_get(plain->file, table, 0);
    const struct unpacked_column *samples = part ? unpack_column(part, index, plain->writer->task) : NULL;
    LOCAL_VECTOR(struct ranked, rows);
    for (size_t row = 0; samples && row < part->part->rows; row++)
        (void)vector_push(&rows,
                          (struct ranked){INT64_MAX - (uint64_t)unpacked_cell(samples, row).integer, .row = row});
    unpacked_part_release(part);
    if (vector_sort_by(&rows, key))
        for (size_t i = 0; i < rows.count && i < TOP_ROWS; i++)
            (void)vector_push(choice, rows.items[i].row);
}

static bool is_report(const struct saved_table *table)
{
    return starts_with(table->name, "report_");
}

// A report has its hottest rows first.
static void copy_top(struct plain_writer *plain, struct saved_table *table)
{
    row_choice choice AUTO_FREE = {0};
    if (!is_report(table))
        choose_most_sampled(plain, table, &choice);
    else if (table->rows)
        for (size_t row = 0; row < table->parts.items->rows && row < TOP_ROWS; row++)
            (void)vector_push(&choice, row);
    LOCAL_TEXT(name);
    text_format(&name, "top_%s", table->name);
    if (choice.count && task_ok(plain->writer->task))
        copy_as(plain, table, name.items, &choice);
}

static size_t copy_tables(struct plain_writer *plain)
{
    LOCAL_VECTOR(struct ranked, queue);
    vector_each (table, &plain->file->tables)
        if (saved_table_has_rows(table))
            (void)vector_push(&queue, (struct ranked){table->rows * table->columns.count, table});
    if (!vector_sort_by(&queue, key))
        return 0;
    plain->most_bytes -= ROOM_FOR_TOPS;
    size_t copied = 0;
    for (; copied < queue.count; copied++) {
        struct saved_table *table = queue.items[copied].table;
        if (!copy_as(plain, table, table->name, NULL))
            break;
    }
    plain->most_bytes += ROOM_FOR_TOPS;
    for (size_t i = copied; i < queue.count; i++)
        if (is_report(queue.items[i].table))
            copy_top(plain, queue.items[i].table);
    for (size_t i = copied; i < queue.count; i++)
        if (!is_report(queue.items[i].table))
            copy_top(plain, queue.items[i].table);
    return queue.count - copied;
}

size_t plain_copies_write(struct profile_writer *writer, int64_t most_bytes)
{
    // The notes of where each copy is take a little more.
    enum { SPARE_BYTES = 8192 };
    struct plain_writer plain = {writer, saved_file_over(writer->path, &writer->database, writer->task),
                                 most_bytes - SPARE_BYTES};
    if (!plain.file)
        return 0;
    size_t without_copy = 0;
    if (writer_check(writer, describe_contents(&writer->database, plain.file)) && plain_writer_open(&plain))
        without_copy = copy_tables(&plain);
    plain_writer_close(&plain);
    saved_file_close(&plain.file->profile);
    return without_copy;
}
