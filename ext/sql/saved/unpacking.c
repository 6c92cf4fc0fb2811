#include "sql/saved/unpacking.h"

#include "sql/engine/schema.h"

struct unpacked_part *unpacked_part_get(struct saved_file *file, struct saved_table *table, size_t index)
{
    struct unpacked_part *part = table->last_read;
    if (!part || part->part != &table->parts.items[index]) {
        part = memory_zeroed(1, sizeof *part + table->columns.count * sizeof *part->columns);
        if (!part)
            return NULL;
        *part = (struct unpacked_part){1, file, table, &table->parts.items[index]};
        unpacked_part_release(table->last_read);
        table->last_read = part;
    }
    part->references++;
    return part;
}

static void forget_column(struct unpacked_column *column)
{
    free(column->values);
    free(column->numbers);
    free(column->bytes.items);
    *column = (struct unpacked_column){0};
}

void unpacked_part_release(struct unpacked_part *part)
{
    if (!part || --part->references)
        return;
    for (size_t i = 0; i < part->table->columns.count; i++)
        forget_column(&part->columns[i]);
    vector_each (entry, &part->indexes) {
        struct part_index *index = entry->value;
        map_free(&index->firsts);
        free(index->nexts);
    }
    map_free(&part->indexes);
    pool_free(&part->pool);
    free(part);
}

ALWAYS_INLINE uint64_t take_step(struct cursor *steps)
{
    if (steps->at < steps->end && *steps->at < 0x80)
        return *steps->at++;
    return cursor_uleb(steps);
}

static bool read_listed_steps(struct unpacked_column *column, const struct unpacked_column *context, size_t rows,
                              struct cursor *cursor)
{
    // For each value of the context, 1 more than the number last seen with it.
    uint32_t *last_seen AUTO_FREE = memory_zeroed(context ? context->value_count : 1, sizeof *last_seen);
    column->numbers = memory_resize(NULL, rows + 1, sizeof *column->numbers);
    if (!last_seen || !column->numbers || (context && !context->numbers))
        return false;
    struct cursor steps = *cursor;
    uint64_t number = 0, listed = 0;
    for (size_t row = 0; row < rows; row++) {
        uint32_t *seen = &last_seen[context ? context->numbers[row] : 0];
        uint64_t step = take_step(&steps);
        if (step == STEP_NEW)
            number = ++listed;
        else if (step != STEP_EXPECTED)
            number = step - STEP_NUMBERED;
        else if (context && *seen)
            number = *seen - 1;
        if (number >= column->value_count)
            return false;
        column->numbers[row] = number;
        *seen = number + 1;
    }
    *cursor = steps;
    return true;
}

static bool is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

static union cell take_text(struct unpacked_part *part, struct cursor *cursor)
{
    const char *text = cursor_string(cursor);
    cursor->overrun |= !text;
    return text_cell(!text || is_plain_ascii(text) ? text : pool_printable(&part->pool, text));
}

static union cell take_blob(struct unpacked_part *part, struct cursor *cursor)
{
    struct bytes bytes = cursor_take(cursor, cursor_uleb(cursor), 1);
    union cell cell = {0};
    cell.blob = arena_copy(&part->pool.arena, &bytes, sizeof bytes);
    return cell;
}

static void read_list(struct unpacked_part *part, struct unpacked_column *column, enum column_type type,
                      struct cursor *cursor)
{
    uint64_t integer = 0;
    column->values[0] = null_cell(type);
    for (union cell *value = column->values + 1; value < column->values + column->value_count; value++) {
        switch (type) {
        case COLUMN_INTEGER:
            integer += unfold_sign(cursor_uleb(cursor));
            value->integer = (int64_t)integer;
            break;
        case COLUMN_REAL: value->integer = (int64_t)cursor_uleb(cursor); break;
        case COLUMN_TEXT: *value = take_text(part, cursor); break;
        case COLUMN_BLOB: *value = take_blob(part, cursor); break;
        }
    }
}

static void read_changes(struct unpacked_column *column, const struct unpacked_column *context, struct cursor *cursor)
{
    struct cursor steps = *cursor;
    uint64_t last = 0;
    for (size_t row = 0; row < column->value_count; row++) {
        uint64_t step = take_step(&steps);
        if (!step) {
            column->values[row].integer = UNKNOWN;
            continue;
        }
        int64_t base = context ? unpacked_cell(context, row).integer : UNKNOWN;
        last += unfold_sign(step - 1);
        column->values[row].integer = (int64_t)(base == UNKNOWN ? last : last + base);
    }
    *cursor = steps;
}

static bool read_column(struct unpacked_part *part, size_t index, struct task *task)
{
    struct unpacked_column *column = &part->columns[index];
    enum column_type type = part->table->columns.items[index].type;
    struct cursor cursor = cursor_over((struct bytes){(uint8_t *)column->bytes.items, column->bytes.count}, false);
    uint64_t coding = cursor_uleb(&cursor);
    uint64_t context_number = cursor_uleb(&cursor);
    uint64_t rows = cursor_uleb(&cursor);
    uint64_t listed = cursor_uleb(&cursor);
    if (context_number > index || rows != part->part->rows || listed > rows)
        return false;
    const struct unpacked_column *context = context_number ? unpack_column(part, context_number - 1, task) : NULL;
    column->value_count = coding == CODING_LISTED ? listed + 1 : rows;
    column->values = memory_resize(NULL, column->value_count + 1, sizeof *column->values);
    if (!task_ok(task))
        return false;
    if (coding == CODING_LISTED) {
        if (!read_listed_steps(column, context, rows, &cursor))
            return false;
        read_list(part, column, type, &cursor);
    } else if (coding == CODING_CHANGES && type == COLUMN_INTEGER) {
        if (context && part->table->columns.items[context_number - 1].type != COLUMN_INTEGER)
            return false;
        read_changes(column, context, &cursor);
    } else {
        return false;
    }
    return !cursor.overrun && !cursor_left(&cursor) && task_ok(task);
}

const struct unpacked_column *unpack_column(struct unpacked_part *part, size_t index, struct task *task)
{
    struct unpacked_column *column = &part->columns[index];
    if (column->values)
        return column;
    bool is_read = task_continues(task, "unpacking a saved table", -1) &&
                   saved_file_read_blob(part->file, part->part->first_blob + (int64_t)index,
                                        MOST_PART_BYTES - part->expanded_bytes, &column->bytes, task);
    size_t size = column->bytes.count;
    part->expanded_bytes += size;
    if (!is_read || !read_column(part, index, task)) {
        part->expanded_bytes -= size;
        forget_column(column);
        saved_file_is_damaged(part->file, "a column cannot be unpacked", task);
        return NULL;
    }
    if (part->table->columns.items[index].type <= COLUMN_REAL)
        vector_free(&column->bytes);
    return column;
}
