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
    unpacked_part_release(part->guide);
    pool_free(&part->pool);
    free(part);
}

struct unpacking {
    struct unpacked_part *part;
    const struct saved_column *saved;
    struct unpacked_column *column;
    struct task *task;
    struct cursor cursor;
};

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

// Leaves room for `spare` more values.
static bool read_listed_column(struct unpacking *unpacking, size_t rows, const struct unpacked_column *context,
                               size_t spare)
{
    struct unpacked_column *column = unpacking->column;
    uint64_t listed = cursor_uleb(&unpacking->cursor);
    if (listed > rows)
        return false;
    column->value_count = listed + 1;
    column->values = memory_resize(NULL, column->value_count + spare, sizeof *column->values);
    if (!column->values || !read_listed_steps(column, context, rows, &unpacking->cursor))
        return false;
    read_list(unpacking->part, column, unpacking->saved->type, &unpacking->cursor);
    return true;
}

static bool read_changes(struct unpacking *unpacking, const struct unpacked_column *context)
{
    struct unpacked_column *column = unpacking->column;
    column->value_count = unpacking->part->part->rows;
    column->values = memory_resize(NULL, column->value_count + 1, sizeof *column->values);
    if (!column->values)
        return false;
    struct cursor steps = unpacking->cursor;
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
    unpacking->cursor = steps;
    return true;
}

static const struct unpacked_column *unpack_guiding_column(const struct unpacking *unpacking)
{
    struct unpacked_part *part = unpacking->part;
    struct saved_table *guide = saved_file_table(part->file, part->table->guide_name);
    int index = guide ? saved_table_column(guide, unpacking->saved->name) : -1;
    if (index < 0 || guide->columns.items[index].type != unpacking->saved->type)
        return NULL;
    if (!part->guide)
        part->guide = unpacked_part_get(part->file, guide, 0);
    return part->guide ? unpack_column(part->guide, index, unpacking->task) : NULL;
}

// The guide's values are put after the column's own.
static bool read_guided_column(struct unpacking *unpacking, const struct unpacked_column *guide_rows)
{
    struct unpacked_column *column = unpacking->column;
    const struct unpacked_column *guiding = unpack_guiding_column(unpacking);
    struct bytes is_other = cursor_take(&unpacking->cursor, unpacking->part->part->rows, 1);
    size_t other_count = 0;
    for (size_t row = 0; row < is_other.size; row++)
        other_count += is_other.data[row] != 0;
    if (!guiding || !read_listed_column(unpacking, other_count, NULL, guiding->value_count))
        return false;
    uint32_t *others AUTO_FREE = column->numbers;
    column->numbers = memory_resize(NULL, is_other.size + 1, sizeof *column->numbers);
    if (!column->numbers)
        return false;
    for (size_t row = 0, next_other = 0; row < is_other.size; row++) {
        uint64_t guide_row = unpacked_cell(guide_rows, row).integer;
        if (is_other.data[row])
            column->numbers[row] = others[next_other++];
        else if (guide_row < unpacking->part->guide->part->rows)
            column->numbers[row] = column->value_count + unpacked_number(guiding, guide_row);
        else
            return false;
    }
    memcpy(column->values + column->value_count, guiding->values, guiding->value_count * sizeof *column->values);
    column->value_count += guiding->value_count;
    return true;
}

static bool read_column(struct unpacked_part *part, size_t index, struct task *task)
{
    const struct saved_column *columns = part->table->columns.items;
    struct unpacking unpacking = {part, &columns[index], &part->columns[index], task};
    struct cursor *cursor = &unpacking.cursor;
    *cursor =
        cursor_over((struct bytes){(uint8_t *)unpacking.column->bytes.items, unpacking.column->bytes.count}, false);
    uint64_t coding = cursor_uleb(cursor);
    uint64_t context_number = cursor_uleb(cursor);
    if (context_number > index || cursor_uleb(cursor) != part->part->rows)
        return false;
    const struct unpacked_column *context = context_number ? unpack_column(part, context_number - 1, task) : NULL;
    if (!task_ok(task))
        return false;
    bool has_integer_context = context && columns[context_number - 1].type == COLUMN_INTEGER;
    bool is_read = false;
    if (coding == CODING_LISTED)
        is_read = read_listed_column(&unpacking, part->part->rows, context, 0);
    else if (coding == CODING_CHANGES && columns[index].type == COLUMN_INTEGER && (!context || has_integer_context))
        is_read = read_changes(&unpacking, context);
    else if (coding == CODING_GUIDED && has_integer_context)
        is_read = read_guided_column(&unpacking, context);
    return is_read && !cursor->overrun && !cursor_left(cursor) && task_ok(task);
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
