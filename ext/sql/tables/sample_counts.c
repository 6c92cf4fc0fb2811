// Samples counted by place, by function and by type.
#include "counts/type_counts.h"

#include "sql/tables/shared_columns.h"

static void *locate_place(struct scan *scan)
{
    return ((struct sample_count *)scan->row)->place;
}

static void *locate_typing(struct scan *scan)
{
    const struct sample_count *count = sample_count_with_type(scan->recording, scan->row, scan->task);
    return count ? (void *)count->typing : NULL;
}

static void *locate_blamed(struct scan *scan)
{
    const struct sample_count *count = sample_count_with_type(scan->recording, scan->row, scan->task);
    return count ? count->blame.place : NULL;
}

static void *locate_sums(struct scan *scan)
{
    return &((struct sample_count *)scan->row)->sums;
}

static const struct column context_columns[] = {
    MEMBER("comm", TEXT, struct sample_count, key.comm, "the thread's name"),
    MEMBER("mode", TEXT, struct sample_count, key.mode, "as in `samples`"),
    {0},
};

static bool open_place_counts(struct scan *scan)
{
    bool reads_lines = scan_reads_all(scan, "source_line") || scan_reads_all(scan, "source_file");
    return !reads_lines || sample_counts_prepare(scan->recording, scan->rows, NEEDS_LINES | NEEDS_SYMBOLS, scan->task);
}

static bool open_sample_counts(struct scan *scan)
{
    bool reads_types =
        scan_reads_all(scan, "type") || scan_reads_all(scan, "type_id") || scan_reads_all(scan, "blamed_address");
    return open_place_counts(scan) && (!reads_types || typed_place_counts_with_types(scan->recording, scan->task));
}

const struct table sample_counts_table = {
    "sample_counts",
    "`samples` counted by event, thread name, mode, place, blamed instruction and type.",
    {{event_column},
     {context_columns},
     {place_columns, locate_place},
     {type_columns, locate_typing},
     {type_reason_column, locate_typing},
     {access_columns, locate_blamed},
     {measure_columns, locate_sums},
     {blamed_columns, locate_blamed},
     {global_name_column, locate_typing}},
    .source = &typed_place_counts,
    .open = open_sample_counts,
};

const struct table place_counts_table = {
    "place_counts",
    "`samples` counted by event, thread name, mode and place, which needs no analysis of the code.",
    {{event_column}, {context_columns}, {place_columns, locate_place}, {measure_columns, locate_sums}},
    .source = &place_counts,
    .open = open_place_counts,
};

const struct table symbol_counts_table = {
    "symbol_counts",
    "`samples` counted by event, thread name, mode and function.",
    {{event_column}, {context_columns}, {symbol_columns, locate_place}, {measure_columns, locate_sums}},
    .source = &symbol_counts,
};

static void *locate_counted_type(struct scan *scan)
{
    return (void *)((struct data_type_count *)scan->row)->typing;
}

static void *locate_type_sums(struct scan *scan)
{
    return &((struct data_type_count *)scan->row)->sums;
}

static const struct column cacheline_column[] = {
    MEMBER("cacheline", INTEGER, struct data_type_count, cacheline, "the line's number within the type"), {0}};

static const struct column direction_columns[] = {
    MEMBER("loads", INTEGER, struct data_type_count, loads, "samples charged to instructions that read it"),
    MEMBER("stores", INTEGER, struct data_type_count, stores,
           "samples charged to instructions that write it; an atomic counts in both"),
    {0},
};

const struct table data_types_table = {
    "data_types",
    "One row for each event and accessed location in a type. Samples with no type are here too, by reason.",
    {{event_column},
     {type_columns, locate_counted_type},
     {type_reason_column, locate_counted_type},
     {type_size_columns, locate_counted_type},
     {cacheline_column},
     {measure_columns, locate_type_sums},
     {direction_columns},
     {global_name_column, locate_counted_type}},
    .source = &data_type_counts,
};
