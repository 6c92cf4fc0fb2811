#include "sql/saved/sheet.h"

#include "sql/engine/schema.h"

// About how many bytes SQLite takes for an empty table, for a row, and for a small number in it.
enum { TABLE_BYTES = 1000, ROW_BYTES = 7, CELL_BYTES = 3 };

bool sheet_open(struct sheet *sheet, struct unpacked_part *part, const row_list *chosen, struct task *task)
{
    sheet->chosen = chosen;
    sheet->rows = chosen ? chosen->count : part->part->rows;
    for (size_t i = 0; i < part->table->columns.count; i++) {
        struct sheet_column column = {&part->table->columns.items[i], .base = NO_BASE, .bundle = NO_BUNDLE};
        if (same_text(column.saved->name, GUIDE_ROW))
            continue;
        column.cells = unpack_column(part, i, task);
        if (!column.cells || !vector_push(&sheet->columns, column))
            return false;
    }
    return true;
}

static void numbering_free(struct numbering *numbering)
{
    free(numbering->numbers);
    free(numbering->first_rows.items);
    *numbering = (struct numbering){0};
}

void sheet_free(struct sheet *sheet)
{
    vector_each (column, &sheet->columns)
        numbering_free(&column->values);
    vector_each (bundle, &sheet->bundles)
        numbering_free(&bundle->combinations);
    vector_free(&sheet->columns);
    vector_free(&sheet->bundles);
}

static union cell own_cell(const struct sheet *sheet, const struct sheet_column *column, size_t row)
{
    return unpacked_cell(column->cells, sheet->chosen ? sheet->chosen->items[row] : row);
}

// False if SQL could not add the two up again.
static bool subtract_base(const struct sheet *sheet, const struct sheet_column *column, size_t row, union cell *cell)
{
    *cell = own_cell(sheet, column, row);
    if (column->base == NO_BASE || cell->integer == UNKNOWN)
        return true;
    int64_t base = own_cell(sheet, &sheet->columns.items[column->base], row).integer;
    return base == UNKNOWN ||
           (!__builtin_sub_overflow(cell->integer, base, &cell->integer) && cell->integer != UNKNOWN);
}

union cell sheet_cell(const struct sheet *sheet, const struct sheet_column *column, size_t row)
{
    union cell cell;
    subtract_base(sheet, column, row, &cell);
    return cell;
}

struct numbered_key {
    uint64_t key;
};
typedef MAP(struct numbered_key) numbered_keys;

static bool number_row(struct numbering *numbering, numbered_keys *keys, size_t row, uint64_t key)
{
    const struct numbered_key *entry = map_put(keys, &key);
    if (!entry)
        return false;
    numbering->numbers[row] = entry - keys->items;
    return keys->count == numbering->first_rows.count || vector_push(&numbering->first_rows, row);
}

// These two give up, and return false, past `most` things.
static bool number_values(const struct sheet *sheet, const struct sheet_column *column, size_t most,
                          struct numbering *numbering)
{
    numbered_keys keys CLEANUP(map_free) = {0};
    numbering->numbers = memory_zeroed(sheet->rows, sizeof *numbering->numbers);
    for (size_t row = 0; numbering->numbers && row < sheet->rows; row++) {
        union cell cell;
        if (!subtract_base(sheet, column, row, &cell) || !number_row(numbering, &keys, row, cell.integer) ||
            keys.count > most)
            return false;
    }
    return numbering->numbers;
}

static bool number_pairs(const struct sheet *sheet, const struct numbering *first, const struct numbering *second,
                         size_t most, struct numbering *numbering)
{
    numbered_keys keys CLEANUP(map_free) = {0};
    numbering->numbers = memory_zeroed(sheet->rows, sizeof *numbering->numbers);
    for (size_t row = 0; numbering->numbers && row < sheet->rows; row++) {
        uint64_t pair = (uint64_t)first->numbers[row] << 32 | second->numbers[row];
        if (!number_row(numbering, &keys, row, pair) || keys.count > most)
            return false;
    }
    return numbering->numbers;
}

static size_t distinct(const struct numbering *numbering)
{
    return numbering->first_rows.count;
}

static bool is_varied_integer(const struct sheet_column *column, size_t least)
{
    return column->saved->type == COLUMN_INTEGER && column->base == NO_BASE && distinct(&column->values) > least;
}

static void choose_base(const struct sheet *sheet, struct sheet_column *column)
{
    for (int base = 0; &sheet->columns.items[base] < column && is_varied_integer(column, sheet->rows / 16); base++) {
        if (!is_varied_integer(&sheet->columns.items[base], sheet->rows / 4))
            continue;
        struct sheet_column trial = {column->saved, column->cells, base};
        if (number_values(sheet, &trial, distinct(&column->values) * 2 / 3, &trial.values)) {
            numbering_free(&column->values);
            column->values = trial.values;
            column->base = base;
        } else {
            numbering_free(&trial.values);
        }
    }
}

// A bundle of one column is stored in the rows, and has no table.
static size_t table_bytes(size_t columns, size_t combinations)
{
    return columns > 1 ? combinations * (ROW_BYTES + columns * CELL_BYTES) : 0;
}

static bool choose_bundle(struct sheet *sheet, struct sheet_column *column)
{
    struct numbering best = {0};
    size_t least_growth = sheet->rows * CELL_BYTES;
    vector_each (bundle, &sheet->bundles) {
        size_t before = table_bytes(bundle->column_count, distinct(&bundle->combinations));
        size_t most = (before + least_growth) / table_bytes(bundle->column_count + 1, 1);
        // A column that only just pays would keep those that follow it from a better bundle of their own.
        size_t closely_tied = distinct(&bundle->combinations) * 9 / 8 + sheet->rows / 128;
        most = most < closely_tied ? most : closely_tied;
        struct numbering trial = {0};
        if (sheet->rows * CELL_BYTES > TABLE_BYTES && distinct(&bundle->combinations) <= most &&
            number_pairs(sheet, &bundle->combinations, &column->values, most, &trial)) {
            least_growth = table_bytes(bundle->column_count + 1, distinct(&trial)) - before;
            column->bundle = (int)(bundle - sheet->bundles.items);
            struct numbering earlier = best;
            best = trial;
            trial = earlier;
        }
        numbering_free(&trial);
    }
    if (column->bundle == NO_BUNDLE) {
        column->bundle = (int)sheet->bundles.count;
        if (!vector_push(&sheet->bundles, (struct bundle){0}))
            return false;
        best = column->values;
        column->values = (struct numbering){0};
    }
    struct bundle *bundle = &sheet->bundles.items[column->bundle];
    numbering_free(&bundle->combinations);
    *bundle = (struct bundle){bundle->column_count + 1, best};
    return true;
}

static void place_in_words(struct sheet *sheet)
{
    enum { WORD_BITS = 63 };
    int used = WORD_BITS;
    vector_each (bundle, &sheet->bundles) {
        size_t count = distinct(&bundle->combinations);
        bundle->has_table = bundle->column_count > 1 || TABLE_BYTES + count * (ROW_BYTES + CELL_BYTES) < sheet->rows;
        if (!bundle->has_table)
            continue;
        while ((count - 1) >> bundle->bits)
            bundle->bits++;
        if (used + bundle->bits > WORD_BITS || !sheet->word_count) {
            sheet->word_count++;
            used = 0;
        }
        bundle->word = sheet->word_count - 1;
        bundle->shift = used;
        used += bundle->bits;
    }
}

struct waiting_column {
    uint64_t key;
    struct sheet_column *column;
};

// The most varied come first, so that each column finds the one that it depends on already placed.
bool sheet_plan(struct sheet *sheet, struct task *task)
{
    LOCAL_VECTOR(struct waiting_column, queue);
    vector_each (column, &sheet->columns) {
        if (!task_continues(task, "saving plain copies", -1) ||
            !number_values(sheet, column, SIZE_MAX, &column->values))
            return false;
        choose_base(sheet, column);
        // Only these have a literal that is sure to be exact.
        enum column_type type = column->saved->type;
        bool has_literal = type == COLUMN_INTEGER || type == COLUMN_TEXT;
        if (distinct(&column->values) > 1 || !has_literal)
            (void)vector_push(&queue, (struct waiting_column){sheet->rows - distinct(&column->values), column});
    }
    if (!vector_sort_by(&queue, key))
        return false;
    vector_each (waiting, &queue)
        if (!task_continues(task, "saving plain copies", -1) || !choose_bundle(sheet, waiting->column))
            return false;
    place_in_words(sheet);
    return task_ok(task);
}
