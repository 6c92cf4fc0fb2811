#include "sql/engine/schema.h"

bool schema_build(struct schema *schema, const struct table *table)
{
    schema->table = table;
    (void)vector_push(&schema->columns, (struct bound_column){.name = "recording", .type = COLUMN_TEXT});
    for (const struct column_group *group = table->groups;
         group < table->groups + LENGTH(table->groups) && group->columns; group++) {
        for (const struct column *column = group->columns; column->name; column++) {
            const char *name =
                group->prefix ? pool_format(&schema->names, "%s%s", group->prefix, column->name) : column->name;
            (void)vector_push(&schema->columns, (struct bound_column){name, column->type, column->offset, column->get,
                                                                      group->locate, column->description});
        }
    }
    return !memory_failed();
}

void schema_free(struct schema *schema)
{
    vector_free(&schema->columns);
    pool_free(&schema->names);
}

int schema_find(const struct schema *schema, const char *name)
{
    vector_each (column, &schema->columns)
        if (same_text(column->name, name))
            return (int)(column - schema->columns.items);
    return -1;
}

int schema_sorted_column(const struct schema *schema)
{
    return schema_find(schema, schema->table->sorted_by);
}

const char *column_type_name(enum column_type type)
{
    static const char *const names[] = {"INTEGER", "REAL", "TEXT", "BLOB"};
    return names[type];
}

int cell_compare(union cell a, union cell b, enum column_type type)
{
    if (a.integer == b.integer)
        return 0;
    if (cell_is_null(a, type) || cell_is_null(b, type))
        return cell_is_null(a, type) ? -1 : 1;
    return type == COLUMN_INTEGER ? COMPARE(a.integer, b.integer)
           : type == COLUMN_REAL  ? COMPARE(a.real, b.real)
                                  : strcmp(a.text, b.text);
}

uint64_t scan_identify_row(struct scan *scan)
{
    if (!scan->schema->table->has_no_position)
        return scan->position;
    uint64_t hash = 0;
    for (const struct bound_column *column = scan->schema->columns.items + 1;
         column <= vector_last(&scan->schema->columns); column++) {
        union cell cell = column_read(column, scan);
        hash = column->type == COLUMN_TEXT ? hash_text(cell.text, hash + 1)
                                           : hash_mix(hash, column->type == COLUMN_BLOB ? 0 : cell.integer);
    }
    return hash;
}

bool scan_next_listed(struct scan *scan)
{
    if (!scan->rows || scan->next_row >= scan->rows->count)
        return false;
    scan->position = scan->next_row++;
    scan->row = scan->rows->items + scan->position * scan->rows->row_size;
    return true;
}
