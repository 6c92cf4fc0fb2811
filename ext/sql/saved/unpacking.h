// One part of a saved table in memory. Each column is unpacked when it is first needed. See format.h.
#pragma once

#include "sql/saved/profile.h"

// A number for each row, in as few bytes as the largest needs. Most of the time to read a table goes on fresh memory.
struct row_numbers {
    void *items;
    unsigned width; // 1, 2 or 4
};

struct unpacked_column {
    enum coding coding;
    union cell *values; // NULL until it is unpacked; for changes, one for each row
    size_t value_count;
    struct row_numbers numbers; // each row's place in `values`; if guided, 1 more than that, or 0 for the guide's value
    struct text bytes;          // which texts and blobs point into

    const struct unpacked_column *guide_rows, *guiding;
    const union cell *guide_values; // those of `guiding`, in the form that this column shows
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
    struct unpacked_part *guide;                    // once it is needed
    const struct unpacked_column *sound_guide_rows; // a column that has a row of the guide in every row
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

ALWAYS_INLINE size_t row_number(struct row_numbers numbers, size_t row)
{
    if (numbers.width == 1)
        return ((const uint8_t *)numbers.items)[row];
    if (numbers.width == 2)
        return ((const uint16_t *)numbers.items)[row];
    return ((const uint32_t *)numbers.items)[row];
}

// A row's place in `values`, in a column that is not guided.
ALWAYS_INLINE size_t unguided_place(const struct unpacked_column *column, size_t row)
{
    return column->coding == CODING_CHANGES ? row : row_number(column->numbers, row);
}

ALWAYS_INLINE union cell unpacked_cell(const struct unpacked_column *column, size_t row)
{
    if (column->coding != CODING_GUIDED)
        return column->values[unguided_place(column, row)];
    size_t number = row_number(column->numbers, row);
    if (number)
        return column->values[number - 1];
    int64_t guide_row = column->guide_rows->values[unguided_place(column->guide_rows, row)].integer;
    return column->guide_values[unguided_place(column->guiding, guide_row)];
}
