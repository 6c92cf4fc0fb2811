#include "sql/saved/packing.h"

#include <zstd.h>

enum { NO_CONTEXT = -1, TRIAL_ROWS = 1 << 14 };

// In groups of seven bits, the lowest first.
static void add_number(struct text *bytes, uint64_t number)
{
    if (!vector_reserve(bytes, bytes->count + 11))
        return;
    for (; number >= 0x80; number >>= 7)
        bytes->items[bytes->count++] = (char)(number | 0x80);
    bytes->items[bytes->count++] = (char)number;
}

// One way to code the first `rows` rows of a column.
struct recipe {
    const struct gathered_part *part;
    const struct gathered_column *column;
    enum coding coding;
    int context;
    size_t rows;
    enum guided_form form;
};

static const struct gathered_column *context_of(const struct recipe *recipe)
{
    return recipe->context == NO_CONTEXT ? NULL : &recipe->part->columns.items[recipe->context];
}

static bool add_listed_steps(const struct recipe *recipe, struct text *steps)
{
    const struct gathered_column *context = context_of(recipe);
    // For each value of the context, 1 more than the number last seen with it.
    uint32_t *last_seen AUTO_FREE = memory_zeroed(context ? context->values.count + 1 : 1, sizeof *last_seen);
    if (!last_seen)
        return false;
    uint32_t above = 0, listed = 0;
    for (size_t row = 0; row < recipe->rows; row++) {
        uint32_t number = recipe->column->numbers.items[row];
        uint32_t *seen = &last_seen[context ? context->numbers.items[row] : 0];
        uint32_t expected = *seen ? *seen - 1 : above;
        if (number == expected) {
            add_number(steps, STEP_EXPECTED);
        } else if (number > listed) {
            add_number(steps, STEP_NEW);
            listed = number;
        } else {
            add_number(steps, STEP_NUMBERED + number);
        }
        *seen = number + 1;
        above = number;
    }
    return true;
}

// 0 for NULL.
static uint64_t integer_at(const struct gathered_column *column, size_t row)
{
    const struct gathered_value *value = column ? gathered_at(column, row) : NULL;
    return value ? value->key : 0;
}

// False for the one change that is too large to code.
static bool add_change_steps(const struct recipe *recipe, struct text *steps)
{
    uint64_t last = 0;
    for (size_t row = 0; row < recipe->rows; row++) {
        if (!recipe->column->numbers.items[row]) {
            add_number(steps, 0);
            continue;
        }
        uint64_t value = integer_at(recipe->column, row) - integer_at(context_of(recipe), row);
        uint64_t change = fold_sign(value - last);
        if (change == UINT64_MAX)
            return false;
        add_number(steps, change + 1);
        last = value;
    }
    return true;
}

static bool add_steps(const struct recipe *recipe, struct text *steps)
{
    return recipe->coding == CODING_LISTED ? add_listed_steps(recipe, steps) : add_change_steps(recipe, steps);
}

static void add_list(const struct gathered_column *column, struct text *bytes)
{
    uint64_t last = 0;
    vector_each (value, &column->values) {
        const char *data = (const char *)value->bytes.data;
        switch (column->type) {
        case COLUMN_INTEGER: add_number(bytes, fold_sign(value->key - last)); break;
        case COLUMN_REAL: add_number(bytes, value->key); break;
        case COLUMN_TEXT: text_append(bytes, data, strlen(data) + 1); break;
        case COLUMN_BLOB:
            add_number(bytes, value->bytes.size);
            text_append(bytes, data, value->bytes.size);
            break;
        }
        last = value->key;
    }
}

static bool add_listed_column(const struct recipe *recipe, struct text *bytes)
{
    add_number(bytes, recipe->column->values.count);
    if (!add_listed_steps(recipe, bytes))
        return false;
    add_list(recipe->column, bytes);
    return true;
}

static bool is_as_in_guide(const struct recipe *recipe, const struct gathered_column *guiding, size_t row)
{
    const struct gathered_value *guide_row = gathered_at(context_of(recipe), row);
    if (!guide_row)
        return false;
    const struct gathered_value *value = gathered_at(recipe->column, row);
    const struct gathered_value *guide_value = gathered_at(guiding, guide_row->key);
    if (recipe->form == GUIDED_AS_IT_IS || !value || !guide_value)
        return gathered_same(value, guide_value);
    LOCAL_TEXT(hex);
    add_guided_hex(&hex, guide_value->bytes, recipe->form);
    return same_text(text_string(&hex), (const char *)value->bytes.data);
}

static bool add_guided_column(const struct recipe *recipe, struct text *bytes)
{
    const struct gathered_column *guiding = gathered_column_named(recipe->part->guide, recipe->column->name);
    struct gathered_column others CLEANUP(gathered_empty_column) = {.type = recipe->column->type};
    LOCAL_TEXT(gaps);
    size_t gap = 0;
    for (size_t row = 0; row < recipe->rows; row++) {
        if (is_as_in_guide(recipe, guiding, row)) {
            gap++;
            continue;
        }
        add_number(&gaps, gap);
        gap = 0;
        if (!gathered_push(&others, gathered_at(recipe->column, row)))
            return false;
    }
    add_number(bytes, recipe->form);
    add_number(bytes, others.numbers.count);
    struct recipe listed = {recipe->part, &others, CODING_LISTED, NO_CONTEXT, others.numbers.count};
    bool is_added = add_listed_column(&listed, bytes);
    text_append(bytes, gaps.items, gaps.count);
    return is_added;
}

static bool add_column(const struct recipe *recipe, struct text *bytes)
{
    static bool (*const add_in[])(const struct recipe *, struct text *) = {
        [CODING_LISTED] = add_listed_column, [CODING_CHANGES] = add_change_steps, [CODING_GUIDED] = add_guided_column};
    add_number(bytes, recipe->coding);
    add_number(bytes, recipe->context + 1);
    add_number(bytes, recipe->rows);
    return add_in[recipe->coding](recipe, bytes) && !memory_failed();
}

static bool compress(const struct text *bytes, int level, struct text *blob)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    size_t size = ZSTD_compressBound(bytes->count);
    bool is_done = compressor && vector_reserve(blob, size);
    if (is_done) {
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, level);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, true);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_enableLongDistanceMatching, bytes->count > 8 << 20);
        blob->count = ZSTD_compress2(compressor, blob->items, size, bytes->items, bytes->count);
        is_done = !ZSTD_isError(blob->count);
    }
    ZSTD_freeCCtx(compressor);
    if (!is_done)
        memory_note_failure();
    return is_done;
}

bool pack_bytes(const struct text *bytes, struct text *blob)
{
    return compress(bytes, bytes->count < 1 << 20 ? 17 : 9, blob);
}

// What some bytes come to after a quick compression; SIZE_MAX if they could not be made.
static size_t trial_size(bool (*add)(const struct recipe *, struct text *), const struct recipe *recipe)
{
    LOCAL_TEXT(bytes);
    LOCAL_TEXT(blob);
    return add(recipe, &bytes) && compress(&bytes, 1, &blob) ? blob.count : SIZE_MAX;
}

static bool can_be_context(const struct gathered_column *column, enum coding coding)
{
    if (!column->values.count || column->coding == CODING_GUIDED)
        return false;
    return coding == CODING_LISTED ? column->coding == CODING_LISTED : column->type == COLUMN_INTEGER;
}

// A context must also be unpacked to read the column, so it has to be worth that.
static struct recipe with_best_context(const struct gathered_part *part, size_t index, enum coding coding)
{
    enum { LEAST_GAIN = 64 };
    struct recipe best = {part, &part->columns.items[index], coding, NO_CONTEXT, part->rows};
    struct recipe trial = best;
    trial.rows = part->rows < TRIAL_ROWS ? part->rows : TRIAL_ROWS;
    size_t least = trial_size(add_steps, &trial);
    for (trial.context = 0; (size_t)trial.context < index && least > LEAST_GAIN; trial.context++) {
        if (!can_be_context(context_of(&trial), coding))
            continue;
        size_t size = trial_size(add_steps, &trial);
        if (size < least - LEAST_GAIN) {
            least = size;
            best.context = trial.context;
        }
    }
    return best;
}

// A listed column makes the best context for another, and a guide takes time to read, so the other codings must be
// clearly smaller.
static void take_if_smaller(struct recipe *best, struct recipe other)
{
    enum { LEAST_GAIN = 256 };
    size_t size = trial_size(add_column, &other);
    if (size != SIZE_MAX && size + LEAST_GAIN < trial_size(add_column, best) / 4 * 3)
        *best = other;
}

bool pack_column(struct gathered_part *part, size_t index, struct text *blob)
{
    struct gathered_column *column = &part->columns.items[index];
    struct recipe recipe = with_best_context(part, index, CODING_LISTED);
    if (column->type == COLUMN_INTEGER && column->values.count > 1)
        take_if_smaller(&recipe, with_best_context(part, index, CODING_CHANGES));
    const struct gathered_column *guiding = part->guide ? gathered_column_named(part->guide, column->name) : NULL;
    if (guiding && guiding->type == column->type)
        take_if_smaller(&recipe, (struct recipe){part, column, CODING_GUIDED, 0, part->rows, GUIDED_AS_IT_IS});
    if (guiding && guiding->type == COLUMN_BLOB && column->type == COLUMN_TEXT)
        for (enum guided_form form = GUIDED_AS_HEX; form <= GUIDED_AS_REVERSED_HEX; form++)
            take_if_smaller(&recipe, (struct recipe){part, column, CODING_GUIDED, 0, part->rows, form});
    column->coding = recipe.coding;
    LOCAL_TEXT(bytes);
    return add_column(&recipe, &bytes) && pack_bytes(&bytes, blob);
}
