// Writes rows of a saved table as something that any SQLite reads. A few rows become a table. Many become a view, over
// tables that are laid out as sheet.h plans them, which takes about a tenth of the room.
#pragma once

#include "sql/saved/plain_values.h"
#include "sql/saved/sheet.h"
#include "sql/saved/writer.h"

enum { MOST_ROWS_IN_FULL = 100 };

struct plain_writer {
    struct profile_writer *writer;
    struct saved_file *file;
    struct plain_values values;
};

// `chosen` is some rows of its first part, or NULL for all of it. False if the task fails, and if the file would grow
// past `most_bytes`, in which case nothing is left of the attempt.
bool plain_table_write(struct plain_writer *plain, struct saved_table *table, const row_list *chosen,
                       int64_t most_bytes);
