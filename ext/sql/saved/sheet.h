// Some rows of a saved table, with a plan for storing them in little room as ordinary SQLite rows.
//
// Columns that mostly go together, such as a function, its binary and its file, form a bundle. A bundle's combinations
// are stored once, and a row has only a few bits for them. An integer that follows another column, as an offset follows
// an address, is stored as the difference.
#pragma once

#include "sql/saved/unpacking.h"

typedef VECTOR(uint32_t) row_list;

// Which of a list of distinct things each row has.
struct numbering {
    uint32_t *numbers;
    row_list first_rows; // for each thing
};

enum { NO_BASE = -1, NO_BUNDLE = -1 };

struct sheet_column {
    const struct saved_column *saved;
    const struct unpacked_column *cells;
    int base;   // the column that is subtracted from it
    int bundle; // none if it is constant
    struct numbering values;
};

struct bundle {
    size_t column_count;
    struct numbering combinations;
    // Without a table, its one column is stored in the rows. With one, the rows have its number in some bits of a word.
    bool has_table;
    int word, shift, bits;
};

// A zeroed one is empty.
struct sheet {
    const row_list *chosen; // NULL for every row of the part
    size_t rows;
    VECTOR(struct sheet_column) columns;
    VECTOR(struct bundle) bundles;
    int word_count;
};

bool sheet_open(struct sheet *sheet, struct unpacked_part *part, const row_list *chosen, struct task *task);
// Finds the bases and the bundles.
bool sheet_plan(struct sheet *sheet, struct task *task);
void sheet_free(struct sheet *sheet);

// As it is to be stored: less its base.
union cell sheet_cell(const struct sheet *sheet, const struct sheet_column *column, size_t row);
