#include "command/sort_keys.h"

#include "command/subject.h"

static const struct {
    const char *key, *columns[3];
} perf_keys[] = {
    {"sym", {"symbol"}},
    {"srcline", {"source_file", "source_line"}},
    {"srcfile", {"source_file"}},
    {"typeoff", {"type", "type_offset", "field"}},
    {"symoff", {"symbol", "symbol_offset"}},
    {"mem", {"mem_level", "mem_hit"}},
    {"snoop", {"mem_snoop"}},
    {"tlb", {"mem_tlb"}},
    {"locked", {"mem_locked"}},
    {"symbol_daddr", {"data_symbol"}},
    {"dcacheline", {"line_address"}},
};

static void add_column(word_list *columns, const char *column)
{
    vector_each (known, columns)
        if (same_text(*known, column))
            return;
    if (column)
        (void)vector_push(columns, column);
}

static void add_key(sqlite3 *database, word_list *columns, const char *key)
{
    for (size_t i = 0; i < LENGTH(perf_keys); i++)
        if (same_text(key, perf_keys[i].key)) {
            for (size_t j = 0; j < LENGTH(perf_keys[i].columns); j++)
                add_column(columns, perf_keys[i].columns[j]);
            return;
        }
    const char *names = "SELECT name FROM dtprof_columns WHERE table_name = 'samples'";
    if (!query_integer(database, "SELECT %Q IN (%s)", key, names)) {
        LOCAL_QUERY(candidates, database, "%s", names);
        fail_as_misused("there is no sort key %s%s", key, suggest_names(candidates, key));
    }
    add_column(columns, format_sql("%s", key));
}

// The smallest counted table that has all the columns.
static const char *table_with(sqlite3 *database, const word_list *columns)
{
    static const char *const tables[] = {"symbol_counts", "place_counts", "sample_counts", "owner_counts"};
    for (size_t i = 0; i < LENGTH(tables); i++)
        if (query_integer(database, "SELECT count(*) FROM dtprof_columns WHERE table_name = %Q AND name IN (%s)",
                          tables[i], quote_names(columns)) == (int64_t)columns->count)
            return tables[i];
    return NULL;
}

const char *query_for_sort_keys(sqlite3 *database, const char *keys)
{
    word_list columns = {0};
    add_column(&columns, "event");
    char *copy AUTO_FREE = memory_copy_text(keys);
    for (char *rest = copy; rest;)
        add_key(database, &columns, strsep(&rest, ","));
    LOCAL_TEXT(list);
    for (size_t i = 1; i < columns.count; i++)
        text_format(&list, ", %s", columns.items[i]);
    const char *table = table_with(database, &columns);
    vector_free(&columns);
    return format_sql(
        "SELECT event, round(100.0 * sum(period) / sum(sum(period)) OVER (PARTITION BY event), 2) AS percent, "
        "%s AS samples, sum(period) AS period%s FROM dtprof_%s GROUP BY event%s ORDER BY 1, 4 DESC%s",
        table ? "sum(samples)" : "count(*)", text_string(&list), table ? table : "samples", text_string(&list),
        text_string(&list));
}
