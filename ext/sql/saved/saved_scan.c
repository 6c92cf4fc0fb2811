#include "sql/saved/saved_scan.h"

#define NOT_SAVED "was not saved in this file"

static struct saved_scan *own(struct scan *scan)
{
    return (struct saved_scan *)scan;
}

// -1 if the file lacks it. A column whose type has changed is another column.
static int saved_index_of(const struct saved_table *table, const struct bound_column *column)
{
    int index = saved_table_column(table, column->name);
    return index >= 0 && table->columns.items[index].type == column->type ? index : -1;
}

// The first column that the plan cannot do without and the file lacks, or NULL. With `may_be_null`, a query that takes
// every column, as `SELECT *` does, can do without those that it neither tests nor sorts by.
static const char *missing_column(const struct saved_table *table, const struct schema *schema, const struct plan *plan,
                                  bool may_be_null)
{
    for (size_t i = 1; i < schema->columns.count; i++)
        may_be_null &= plan_uses(plan, i);
    for (size_t i = 1; i < schema->columns.count; i++) {
        bool is_needed = may_be_null ? plan_has_term_on(plan, (int)i) : plan_uses(plan, i);
        if (is_needed && saved_index_of(table, &schema->columns.items[i]) < 0)
            return schema->columns.items[i].name;
    }
    return NULL;
}

bool saved_table_serves(const struct recording *recording, const struct schema *schema, const struct plan *plan)
{
    const struct saved_file *file = saved_file_of(recording);
    if (!file || schema->table->is_never_saved)
        return false;
    if (!schema->table->sql)
        return true;
    const struct saved_table *report = saved_file_table(file, schema->table->name);
    if (!report || report->state == SAVED_LEFT_OUT)
        return false;
    return report->state == SAVED_FAILURE || !missing_column(report, schema, plan, true);
}

bool saved_table_seeks(const struct recording *recording, const struct schema *schema, const struct plan *plan)
{
    const struct saved_table *table = saved_file_table(saved_file_of(recording), schema->table->name);
    return table && (table->state == SAVED_IN_PART || (plan->seeks && table->parts.count == 1));
}

// As filter.h keeps the members of a set.
static uint64_t key_of(union cell cell, enum column_type type)
{
    return type == COLUMN_TEXT ? hash_text(cell.text, 0) : (uint64_t)cell.integer;
}

static uint64_t wanted_key(const struct filter *filter)
{
    return filter->text ? hash_text(filter->text, 0) : (uint64_t)filter->low;
}

static bool list_keys_of_rows(struct scan *scan, struct saved_column *key)
{
    struct saved_table *table = own(scan)->table;
    for (size_t i = 0; i < table->parts.count && !key->has_listed_rows; i++) {
        struct unpacked_part *part = unpacked_part_get(saved_file_of(scan->recording), table, i);
        const struct unpacked_column *column =
            part ? unpack_column(part, key - table->columns.items, scan->task) : NULL;
        for (size_t at = 0; column && at < part->part->rows; at++)
            map_put(&key->had, &(uint64_t){key_of(unpacked_cell(column, at), key->type)});
        unpacked_part_release(part);
    }
    key->has_listed_rows = task_ok(scan->task);
    return key->has_listed_rows;
}

// Whether a table that is saved in part has every row that the filter allows.
static bool is_covered(struct scan *scan, const struct filter *filter)
{
    const struct saved_table *table = own(scan)->table;
    struct saved_column *key =
        &table->columns.items[saved_index_of(table, &scan->schema->columns.items[filter->term.column])];
    if (!key->is_key || !list_keys_of_rows(scan, key))
        return false;
    if (filter->term.sign == TERM_EQUAL)
        return map_get(&key->had, &(uint64_t){wanted_key(filter)});
    vector_each (member, &filter->set)
        if (!map_get(&key->had, &member->key))
            return false;
    return filter->term.sign == TERM_IN;
}

static bool check_state(struct scan *scan)
{
    const struct saved_table *table = own(scan)->table;
    const char *path = scan->recording->file->path, *name = scan->schema->table->name;
    if (!table)
        return task_fail(scan->task, "%s: `%s` " NOT_SAVED ", which is older than that table; save the recording again",
                         path, name);
    if (table->state == SAVED_FAILURE)
        return task_fail(scan->task, "%s", table->note);
    if (table->state == SAVED_LEFT_OUT)
        return task_fail(scan->task, "%s: `%s` " NOT_SAVED "; %s", path, name, table->note);
    // A report that took NULL for a value would give a wrong answer.
    bool may_be_null = !scan->connection->session.scoped || scan->schema->table->sql;
    const char *column = missing_column(table, scan->schema, scan->plan, may_be_null);
    if (column)
        return task_fail(scan->task,
                         "%s: `%s.%s` " NOT_SAVED ", which is older than that column; save the recording again", path,
                         name, column);
    if (table->state == SAVED_WHOLE)
        return true;
    for (int i = 0; i < scan->filters->count; i++)
        if (is_covered(scan, &scan->filters->filters[i]))
            return true;
    return task_fail(scan->task, "%s: some of `%s` " NOT_SAVED "; %s", path, name, table->note);
}

static bool use_column(struct scan *scan, int index)
{
    int saved_index = saved_index_of(own(scan)->table, &scan->schema->columns.items[index]);
    return saved_index < 0 || vector_push(&own(scan)->used, (struct used_column){index, saved_index});
}

static bool open_saved(struct scan *scan)
{
    struct saved_scan *saved = own(scan);
    const struct schema *schema = scan->schema;
    saved->table = saved_file_table(saved_file_of(scan->recording), schema->table->name);
    if (!check_state(scan))
        return false;
    scan->row = saved->cells = memory_zeroed(schema->columns.count, sizeof *saved->cells);
    if (!saved->cells)
        return false;
    for (int i = 0; i < scan->filters->count; i++)
        if (!use_column(scan, scan->filters->filters[i].term.column))
            return false;
    for (size_t i = 1; i < schema->columns.count; i++) {
        saved->cells[i] = null_cell(schema->columns.items[i].type);
        if (plan_uses(scan->plan, i) && !use_column(scan, (int)i))
            return false;
    }
    return true;
}

static bool build_index(struct scan *scan, struct part_index *index)
{
    const struct saved_scan *saved = own(scan);
    index->nexts = memory_zeroed(saved->part->part->rows + 1, sizeof *index->nexts);
    for (size_t row = saved->part->part->rows; index->nexts && row > 0; row--) {
        uint64_t key = 0;
        for (int i = 0; i < scan->filters->count; i++) {
            const struct filter *filter = &scan->filters->filters[i];
            if (filter->term.sign == TERM_EQUAL)
                key = hash_mix(key, key_of(unpacked_cell(saved->used.items[i].unpacked, row - 1), filter->type));
        }
        __auto_type first = map_put(&index->firsts, &key);
        if (!first)
            return false;
        index->nexts[row - 1] = first->row;
        first->row = row;
    }
    return index->nexts;
}

// The first look-up by some columns tries every row. The second builds an index.
static bool choose_index(struct scan *scan)
{
    struct saved_scan *saved = own(scan);
    uint64_t columns = 0, key = 0;
    for (int i = 0; i < scan->filters->count; i++) {
        const struct filter *filter = &scan->filters->filters[i];
        if (filter->term.sign == TERM_EQUAL) {
            columns = hash_mix(columns, filter->term.column);
            key = hash_mix(key, wanted_key(filter));
        }
    }
    if (!columns)
        return true;
    struct part_index *index = pointer_map_get(&saved->part->indexes, columns);
    if (!index) {
        index = arena_new(&saved->part->pool.arena, struct part_index);
        return index && pointer_map_set(&saved->part->indexes, columns, index);
    }
    if (!index->nexts && !build_index(scan, index))
        return false;
    __auto_type first = map_get(&index->firsts, &key);
    saved->index = index;
    saved->next_row = first ? first->row - 1 : SIZE_MAX;
    return true;
}

static bool enter_next_part(struct scan *scan)
{
    struct saved_scan *saved = own(scan);
    if (saved->next_part == saved->table->parts.count)
        return false;
    if (saved->part)
        saved->rows_before += saved->part->part->rows;
    unpacked_part_release(saved->part);
    saved->part = unpacked_part_get(saved_file_of(scan->recording), saved->table, saved->next_part++);
    saved->index = NULL;
    saved->next_row = 0;
    if (!saved->part)
        return false;
    vector_each (used, &saved->used) {
        used->unpacked = unpack_column(saved->part, used->saved_index, scan->task);
        if (!used->unpacked)
            return false;
    }
    return choose_index(scan);
}

static bool row_passes(const struct saved_scan *saved, size_t row)
{
    const struct filter_list *list = saved->scan.filters;
    for (int i = 0; i < list->count; i++)
        if (!filter_passes(&list->filters[i], unpacked_cell(saved->used.items[i].unpacked, row)))
            return false;
    return true;
}

static bool next_saved(struct scan *scan)
{
    struct saved_scan *saved = own(scan);
    size_t row;
    do {
        while (!saved->part || saved->next_row >= saved->part->part->rows)
            if (!enter_next_part(scan))
                return false;
        row = saved->next_row;
        // The 0 that ends a chain becomes SIZE_MAX.
        saved->next_row = saved->index ? (size_t)saved->index->nexts[row] - 1 : row + 1;
    } while (!row_passes(saved, row));
    vector_each (used, &saved->used)
        saved->cells[used->index] = unpacked_cell(used->unpacked, row);
    scan->position = saved->rows_before + row;
    return true;
}

static void close_saved(struct scan *scan)
{
    unpacked_part_release(own(scan)->part);
    vector_free(&own(scan)->used);
    free(own(scan)->cells);
}

const struct schema *saved_view_schema(struct saved_view *view, const struct schema *schema)
{
    if (view->schema.table)
        return &view->schema;
    if (!vector_reserve(&view->schema.columns, schema->columns.count))
        return NULL;
    vector_each (column, &schema->columns) {
        size_t offset = view->schema.columns.count * sizeof(union cell);
        (void)vector_push(&view->schema.columns, (struct bound_column){column->name, column->type, offset});
    }
    view->table = (struct table){.name = schema->table->name,
                                 .open = open_saved,
                                 .next = next_saved,
                                 .close = close_saved,
                                 .sql = schema->table->sql};
    view->schema.table = &view->table;
    return &view->schema;
}
