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
    free(column->numbers.items);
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
    if (__builtin_expect(steps->at < steps->end && *steps->at < 0x80, 1))
        return *steps->at++;
    return cursor_uleb(steps);
}

static struct row_numbers allocate_numbers(size_t rows, size_t largest)
{
    unsigned width = 1;
    while (width < 4 && largest >> 8 * width)
        width *= 2;
    return (struct row_numbers){memory_zeroed(rows, width), width};
}

ALWAYS_INLINE void set_row_number(struct row_numbers numbers, size_t row, size_t number)
{
    if (numbers.width == 1)
        ((uint8_t *)numbers.items)[row] = number;
    else if (numbers.width == 2)
        ((uint16_t *)numbers.items)[row] = number;
    else
        ((uint32_t *)numbers.items)[row] = number;
}

static bool read_listed_steps(struct unpacked_column *column, const struct unpacked_column *context, size_t rows,
                              struct cursor *cursor)
{
    // For each value of the context, 1 more than the number last seen with it.
    uint32_t *last_seen AUTO_FREE = memory_zeroed(context ? context->value_count : 1, sizeof *last_seen);
    column->numbers = allocate_numbers(rows, column->value_count - 1);
    if (!last_seen || !column->numbers.items)
        return false;
    // Copies, which the compiler can keep in registers.
    struct cursor steps = *cursor;
    const struct row_numbers numbers = column->numbers, contexts = context ? context->numbers : numbers;
    const size_t value_count = column->value_count;
    uint64_t number = 0, listed = 0;
    for (size_t row = 0; row < rows; row++) {
        // Most rows repeat the one above.
        for (; !context && row + 8 < rows && cursor_left(&steps) > 8 && !load_u64(steps.at, false); row += 8) {
            for (size_t i = 0; i < 8; i++)
                set_row_number(numbers, row + i, number);
            steps.at += 8;
        }
        uint32_t *seen = context ? &last_seen[row_number(contexts, row)] : NULL;
        uint64_t step = take_step(&steps);
        if (step == STEP_NEW)
            number = ++listed;
        else if (step != STEP_EXPECTED)
            number = step - STEP_NUMBERED;
        else if (seen && *seen)
            number = *seen - 1;
        if (number >= value_count)
            return false;
        set_row_number(numbers, row, number);
        if (seen)
            *seen = number + 1;
    }
    *cursor = steps;
    return true;
}

static union cell take_text(struct unpacked_part *part, struct cursor *cursor)
{
    const char *text = cursor_string(cursor);
    cursor->overrun |= !text;
    return text_cell(!text || is_plain_ascii(text, strlen(text)) ? text : pool_printable(&part->pool, text));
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

static bool read_listed_column(struct unpacking *unpacking, size_t rows, const struct unpacked_column *context)
{
    struct unpacked_column *column = unpacking->column;
    uint64_t listed = cursor_uleb(&unpacking->cursor);
    if (listed > rows)
        return false;
    column->value_count = listed + 1;
    column->values = memory_resize(NULL, column->value_count, sizeof *column->values);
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

static const union cell *values_as_hex(struct unpacked_part *part, const struct unpacked_column *blobs,
                                       enum guided_form form)
{
    union cell *values = arena_allocate(&part->pool.arena, blobs->value_count * sizeof *values);
    LOCAL_TEXT(hex);
    for (size_t i = 1; values && i < blobs->value_count; i++) {
        text_truncate(&hex, 0);
        add_guided_hex(&hex, *blobs->values[i].blob, form);
        values[i].text = arena_copy_text(&part->pool.arena, text_string(&hex), hex.count);
    }
    return values;
}

static bool take_guiding_column(struct unpacking *unpacking)
{
    struct unpacked_part *part = unpacking->part;
    struct unpacked_column *column = unpacking->column;
    struct saved_table *guide = saved_file_table(part->file, part->table->guide_name);
    int index = guide ? saved_table_column(guide, unpacking->saved->name) : -1;
    if (index < 0)
        return false;
    if (!part->guide)
        part->guide = unpacked_part_get(part->file, guide, 0);
    column->guiding = part->guide ? unpack_column(part->guide, index, unpacking->task) : NULL;
    if (!column->guiding)
        return false;
    enum column_type type = unpacking->saved->type, guide_type = guide->columns.items[index].type;
    uint64_t form = cursor_uleb(&unpacking->cursor);
    if (form == GUIDED_AS_IT_IS && type == guide_type)
        column->guide_values = column->guiding->values;
    else if (form != GUIDED_AS_IT_IS && form <= GUIDED_AS_REVERSED_HEX && type == COLUMN_TEXT &&
             guide_type == COLUMN_BLOB)
        column->guide_values = values_as_hex(part, column->guiding, form);
    return column->guide_values;
}

// So that reading a cell needs no check.
static bool has_guide_rows(const struct unpacking *unpacking)
{
    struct unpacked_part *part = unpacking->part;
    const struct unpacked_column *column = unpacking->column;
    if (part->sound_guide_rows == column->guide_rows)
        return true;
    bool is_sound = true;
    for (size_t row = 0; row < part->part->rows; row++) {
        if ((uint64_t)unpacked_cell(column->guide_rows, row).integer < part->guide->part->rows)
            continue;
        if (!row_number(column->numbers, row))
            return false;
        is_sound = false;
    }
    if (is_sound)
        part->sound_guide_rows = column->guide_rows;
    return true;
}

// `others` has the numbers of the values that are not the guide's.
static bool place_others(struct unpacking *unpacking, struct row_numbers others, size_t count)
{
    struct unpacked_column *column = unpacking->column;
    size_t rows = unpacking->part->part->rows;
    column->numbers = allocate_numbers(rows, column->value_count);
    if (!column->numbers.items)
        return false;
    for (size_t i = 0, row = 0; i < count; i++, row++) {
        uint64_t gap = take_step(&unpacking->cursor);
        if (gap >= rows - row)
            return false;
        row += gap;
        set_row_number(column->numbers, row, row_number(others, i) + 1);
    }
    return true;
}

static bool read_guided_column(struct unpacking *unpacking, const struct unpacked_column *guide_rows)
{
    unpacking->column->guide_rows = guide_rows;
    if (!take_guiding_column(unpacking))
        return false;
    uint64_t other_count = cursor_uleb(&unpacking->cursor);
    if (other_count > unpacking->part->part->rows || !read_listed_column(unpacking, other_count, NULL))
        return false;
    struct row_numbers others = unpacking->column->numbers;
    bool is_placed = place_others(unpacking, others, other_count);
    free(others.items);
    return is_placed && has_guide_rows(unpacking);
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
    if (!task_ok(task) || (context && context->coding == CODING_GUIDED))
        return false;
    unpacking.column->coding = coding;
    bool has_integer_context = context && columns[context_number - 1].type == COLUMN_INTEGER;
    bool is_read = false;
    if (coding == CODING_LISTED && (!context || context->coding == CODING_LISTED))
        is_read = read_listed_column(&unpacking, part->part->rows, context);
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
