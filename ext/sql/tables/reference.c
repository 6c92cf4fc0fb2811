// The tables that describe the tables.
#include "sql/connection.h"
#include "sql/engine/schema.h"

struct catalog_scan {
    struct scan scan;
    const struct table *table;
    const char *kind, *table_name, *type;
    struct schema schema;
    int64_t column;
};

static struct catalog_scan *own(struct scan *scan)
{
    return (struct catalog_scan *)scan;
}

static bool next_table(struct scan *scan)
{
    struct catalog_scan *catalog = own(scan);
    if (scan->next_row == scan->connection->tables.count)
        return false;
    scan->position = scan->next_row++;
    catalog->table = scan->connection->tables.items[scan->position];
    catalog->table_name = catalog->table->name;
    catalog->kind = catalog->table->sql ? "report" : "table";
    return (scan->row = (void *)catalog->table);
}

static void close_columns(struct scan *scan)
{
    schema_free(&own(scan)->schema);
    own(scan)->schema = (struct schema){0};
}

static bool next_column(struct scan *scan)
{
    struct catalog_scan *catalog = own(scan);
    if ((size_t)++catalog->column >= catalog->schema.columns.count) {
        close_columns(scan);
        if (!next_table(scan) || !schema_build(&catalog->schema, catalog->table))
            return false;
        catalog->column = 1;
    }
    scan->row = &catalog->schema.columns.items[catalog->column];
    scan->position = scan->next_row << 16 | catalog->column;
    catalog->type = column_type_name(catalog->schema.columns.items[catalog->column].type);
    return true;
}

static void *locate_scan(struct scan *scan)
{
    return scan;
}

static const struct column table_name[] = {MEMBER("name", TEXT, struct table, name, "the table or report"), {0}};
static const struct column table_kind[] = {MEMBER("kind", TEXT, struct catalog_scan, kind, "table or report"), {0}};
static const struct column table_texts[] = {
    MEMBER("description", TEXT, struct table, description, "what its rows are"),
    MEMBER("sql", TEXT, struct table, sql, "a report's file, to copy and change"),
    {0},
};

const struct table dtprof_tables_table = {
    "dtprof_tables",
    "Every table and report.",
    {{table_name}, {table_kind, locate_scan}, {table_texts}},
    .scan_size = sizeof(struct catalog_scan),
    .next = next_table,
    .needs_no_recording = true,
};

static const struct column column_place[] = {
    MEMBER("table_name", TEXT, struct catalog_scan, table_name, "the table or report"),
    MEMBER("position", INTEGER, struct catalog_scan, column, "from 1"),
    {0},
};
static const struct column column_name[] = {MEMBER("name", TEXT, struct bound_column, name, "the column"), {0}};
static const struct column column_type[] = {
    MEMBER("type", TEXT, struct catalog_scan, type, "INTEGER, REAL, TEXT or BLOB"), {0}};
static const struct column column_text[] = {
    MEMBER("description", TEXT, struct bound_column, description, "what it holds"), {0}};

const struct table dtprof_columns_table = {
    "dtprof_columns",
    "Every column of every table and report.",
    {{column_place, locate_scan}, {column_name}, {column_type, locate_scan}, {column_text}},
    .scan_size = sizeof(struct catalog_scan),
    .next = next_column,
    .close = close_columns,
    .needs_no_recording = true,
};
