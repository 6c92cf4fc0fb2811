// One part of a saved table in memory. Each column is unpacked when it is first needed. See format.h.
#pragma once

#include "sql/saved/profile.h"

struct unpacked_column {
    union cell *values; // NULL until it is unpacked
    uint32_t *numbers;  // each row's place in `values`; NULL if there is a value for each row
    size_t value_count;
    struct text bytes; // which texts and blobs point into
};

// Finds the rows that have given values in some columns.
struct part_index {
    MAP(struct {
        uint64_t key;
        uint32_t row;
    }) firsts; // rows count from 1
    uint32_t *nexts;
};

struct unpacked_part {
    unsigned references;
    struct saved_file *file;
    const struct saved_table *table;
    const struct saved_part *part;
    struct unpacked_part *guide; // once it is needed
    size_t expanded_bytes;
    struct pool pool;
    pointer_map indexes; // by a hash of their columns
    struct unpacked_column columns[];
};

// The caller releases it. The table keeps the one that was last asked for.
struct unpacked_part *unpacked_part_get(struct saved_file *file, struct saved_table *table, size_t index);
void unpacked_part_release(struct unpacked_part *part);

// NULL if the task fails.
const struct unpacked_column *unpack_column(struct unpacked_part *part, size_t index, struct task *task);

ALWAYS_INLINE size_t unpacked_number(const struct unpacked_column *column, size_t row)
{
    return column->numbers ? column->numbers[row] : row;
}

ALWAYS_INLINE union cell unpacked_cell(const struct unpacked_column *column, size_t row)
{
    return column->values[unpacked_number(column, row)];
}
