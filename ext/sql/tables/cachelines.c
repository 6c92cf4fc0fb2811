// Cache lines, the accesses to them, and the conflicts between those.
#include "counts/conflicts.h"
#include "sql/engine/filter.h"
#include "sql/tables/shared_columns.h"

// A CPU or a tid, and the last count of distinct ones that met it. So the map need not be emptied for each line.
struct seen_number {
    int64_t key;
    uint64_t counting;
};

struct line_scan {
    struct scan scan;
    struct resolver resolver;
    const struct cacheline *line;
    size_t next_line, next_item;
    int64_t low, high;
    struct line_sums sums;
    line_accesses accesses;
    conflicts conflicts;
    MAP(struct seen_number) seen;
    uint64_t countings, typed_rows;
    struct line_visit side; // the current row's, once it is needed
};

static struct line_scan *own(struct scan *scan)
{
    return (struct line_scan *)scan;
}

static bool open_source(struct scan *scan, const struct row_source *source)
{
    scan_range(scan, "line_address", &own(scan)->low, &own(scan)->high);
    return (scan->rows = recording_rows(scan->recording, source, scan->task));
}

static bool open_lines(struct scan *scan)
{
    int64_t low, high;
    scan_range(scan, "rank", &low, &high);
    if (scan_allows(scan, "contended", integer_cell(0)))
        return open_source(scan, &all_cachelines);
    return open_source(scan, high <= WORST_LINE_COUNT ? &worst_cachelines : &contended_cachelines);
}

static bool open_conflicts(struct scan *scan)
{
    return open_source(scan, &contended_cachelines) &&
           (scan->filters->count || cachelines_prepare_types(scan->recording, scan->rows, scan->task));
}

static void close_lines(struct scan *scan)
{
    map_free(&own(scan)->accesses);
    vector_free(&own(scan)->conflicts);
    map_free(&own(scan)->seen);
}

static bool take_line(struct line_scan *lines)
{
    const struct rows *rows = lines->scan.rows;
    lines->next_item = 0;
    while (lines->next_line < rows->count) {
        lines->line = (const struct cacheline *)rows->items + lines->next_line++;
        if ((int64_t)lines->line->address >= lines->low && (int64_t)lines->line->address <= lines->high)
            return true;
    }
    return false;
}

static bool show_row(struct line_scan *lines, void *row)
{
    lines->scan.row = row;
    lines->scan.position = (uint64_t)lines->line->rank << 32 | lines->next_item;
    lines->side.place = NULL;
    return true;
}

static struct resolver *data_resolver(struct scan *scan)
{
    struct resolver *resolver = &own(scan)->resolver;
    return resolver->timeline || (recording_add_static_layers(scan->recording, scan->task) &&
                                  resolver_open(resolver, scan->recording, scan->task))
               ? resolver
               : NULL;
}

static bool next_line(struct scan *scan)
{
    struct line_scan *lines = own(scan);
    if (!take_line(lines))
        return false;
    lines->sums = (struct line_sums){0};
    for (size_t index = 0; index < lines->line->tally_count; index++)
        line_sums_add(&lines->sums, &lines->line->tallies[index]);
    return show_row(lines, &lines->sums);
}

static bool next_access(struct scan *scan)
{
    struct line_scan *lines = own(scan);
    while (lines->next_item == lines->accesses.count)
        if (!take_line(lines) || !cacheline_list_accesses(lines->line, &lines->accesses, scan->task))
            return false;
    return show_row(lines, &lines->accesses.items[lines->next_item++]);
}

static bool next_conflict(struct scan *scan)
{
    struct line_scan *lines = own(scan);
    while (lines->next_item == lines->conflicts.count)
        if (!take_line(lines) || !data_resolver(scan) ||
            !cacheline_list_conflicts(lines->line, &lines->resolver, &lines->conflicts, scan->task))
            return false;
    return show_row(lines, &lines->conflicts.items[lines->next_item++]);
}

static void *locate_line(struct scan *scan)
{
    return (void *)own(scan)->line;
}

// A process that mapped nothing gets a number that no space has.
static union cell get_address_space(void *object, struct scan *scan)
{
    (void)scan;
    const struct cacheline *line = object;
    return integer_cell(line->space ? line->space->id : line->pid == UNKNOWN ? UNKNOWN : -1 - line->pid);
}

static union cell get_pid(void *object, struct scan *scan)
{
    (void)scan;
    const struct cacheline *line = object;
    int64_t pid = line->space ? line->space->pid : line->pid;
    return integer_cell(pid < 0 ? UNKNOWN : pid);
}

static union cell get_contended(void *line, struct scan *scan)
{
    (void)scan;
    return integer_cell(((const struct cacheline *)line)->contention > 0);
}

static const struct column line_columns[] = {
    COMPUTED("address_space", INTEGER, get_address_space,
             "a process between two execs, or the kernel; a shared line goes by the first to use it"),
    COMPUTED("pid", INTEGER, get_pid, "the process of that space; NULL for the kernel"),
    MEMBER("line_address", INTEGER, struct cacheline, address, "the line's first byte in that space"),
    COMPUTED("contended", INTEGER, get_contended,
             "1 if the line has any `hitm` or `peer`; asking for only those is much cheaper"),
    {0},
};

#define SUM(name, description) MEMBER(#name, INTEGER, struct line_sums, name, description)

static const struct column sum_columns[] = {
    SUM(loads, "sampled loads"),
    SUM(stores, "sampled stores"),
    SUM(hitm, "loads that found the line modified in another core's cache"),
    SUM(local_hitm, "those where that core is on the same node"),
    SUM(remote_hitm, "those where it is on another"),
    SUM(peer, "loads served by another core's cache, on Arm, which does not say whether it was modified"),
    SUM(total_weight, "the sum of the samples' weights"),
    {0},
};

static union cell count_distinct(struct scan *scan, bool of_cpus)
{
    struct line_scan *lines = own(scan);
    const struct cacheline *line = lines->line;
    int64_t distinct = 0;
    lines->countings++;
    for (const struct line_tally *tally = line->tallies; tally < line->tallies + line->tally_count; tally++) {
        int64_t number = of_cpus ? tally->key.cpu : tally->key.tid;
        struct seen_number *seen = number < 0 ? NULL : map_put(&lines->seen, &number);
        if (seen && seen->counting != lines->countings) {
            seen->counting = lines->countings;
            distinct++;
        }
    }
    return integer_cell(distinct ? distinct : UNKNOWN);
}

static union cell get_cpus(void *sums, struct scan *scan)
{
    (void)sums;
    return count_distinct(scan, true);
}

static union cell get_threads(void *sums, struct scan *scan)
{
    (void)sums;
    return count_distinct(scan, false);
}

static const struct column rank_columns[] = {
    MEMBER("rank", INTEGER, struct cacheline, rank, "1 for the line with the most `hitm` plus `peer`, and so on"),
    MEMBER("percent", REAL, struct cacheline, percent, "its share of those"),
    {0},
};

static const struct column user_columns[] = {
    COMPUTED("cpus", INTEGER, get_cpus, "how many CPUs accessed it"),
    COMPUTED("threads", INTEGER, get_threads, "how many threads"),
    {0},
};

static struct line_visit *describe(struct scan *scan, struct place *place, int64_t offset)
{
    struct line_scan *lines = own(scan);
    bool is_known = lines->side.place ||
                    (place && data_resolver(scan) &&
                     cacheline_describe(lines->line, place, offset, &lines->resolver, &lines->side, scan->task));
    return is_known ? &lines->side : NULL;
}

// A line is named after the access that was most often contended, or else sampled.
static void *locate_main_side(struct scan *scan)
{
    const struct cacheline *line = own(scan)->line;
    if (own(scan)->side.place)
        return &own(scan)->side;
    const struct line_tally *best = NULL;
    for (const struct line_tally *tally = line->tallies; tally < line->tallies + line->tally_count; tally++)
        if ((!line->contention || (line_tally_use(tally) & LINE_CONTENDED)) &&
            (!best || tally->samples > best->samples))
            best = tally;
    return best ? describe(scan, place_as_seen(best->key.code, scan->task), line_tally_offset(best)) : NULL;
}

static union cell get_type(void *side, struct scan *scan)
{
    (void)scan;
    return text_cell(((struct line_visit *)side)->typing->type);
}

#define DATA_SYMBOL MEMBER("data_symbol", TEXT, struct line_visit, data_symbol, "the global variable there")

static const struct column data_symbol_column[] = {DATA_SYMBOL, {0}};
static const struct column main_columns[] = {
    COMPUTED("type", TEXT, get_type, "the type of its most contended access"), DATA_SYMBOL, {0}};

const struct table cachelines_table = {
    "cachelines",
    "Memory samples counted by cache line, over all events together.",
    {{rank_columns, locate_line},
     {line_columns, locate_line},
     {sum_columns},
     {user_columns},
     {main_columns, locate_main_side}},
    .scan_size = sizeof(struct line_scan),
    .open = open_lines,
    .next = next_line,
    .sorted_by = "rank",
    .close = close_lines,
};

static struct line_access *access_of(struct scan *scan)
{
    return scan->row;
}

static void *locate_access_place(struct scan *scan)
{
    return access_of(scan)->key.place;
}

// As in `samples`, a scan that has typed many rows will probably go on.
static void *locate_access_side(struct scan *scan)
{
    enum { MANY_ROWS = 200 };
    if (!own(scan)->side.place && !scan->filters->count && ++own(scan)->typed_rows == MANY_ROWS)
        cachelines_prepare_types(scan->recording, scan->rows, scan->task);
    return describe(scan, access_of(scan)->key.place, access_of(scan)->key.offset);
}

static void *locate_access_typing(struct scan *scan)
{
    const struct line_visit *side = locate_access_side(scan);
    return side ? (void *)side->typing : NULL;
}

static void *locate_access_sums(struct scan *scan)
{
    return &access_of(scan)->sums;
}

static union cell get_one_cpu(void *access, struct scan *scan)
{
    (void)scan;
    return integer_cell(((struct line_access *)access)->key.cpu == UNKNOWN ? UNKNOWN : 1);
}

static union cell get_one_thread(void *access, struct scan *scan)
{
    (void)scan;
    return integer_cell(((struct line_access *)access)->key.tid == UNKNOWN ? UNKNOWN : 1);
}

static const struct column access_keys[] = {
    MEMBER("line_offset", INTEGER, struct line_access, key.offset, "bytes from the start of the line"),
    MEMBER("cpu", INTEGER, struct line_access, key.cpu, "the CPU"),
    MEMBER("tid", INTEGER, struct line_access, key.tid, "the thread"),
    {0},
};

static const struct column single_user_columns[] = {
    COMPUTED("cpus", INTEGER, get_one_cpu, "1, as in `cachelines`"),
    COMPUTED("threads", INTEGER, get_one_thread, "likewise"),
    {0},
};

const struct table cacheline_accesses_table = {
    "cacheline_accesses",
    "Memory samples counted by event, cache line, offset, CPU, thread and place.",
    {{event_column},
     {line_columns, locate_line},
     {access_keys},
     {place_columns, locate_access_place},
     {access_columns, locate_access_place},
     {type_columns, locate_access_typing},
     {type_reason_column, locate_access_typing},
     {data_symbol_column, locate_access_side},
     {sum_columns, locate_access_sums},
     {single_user_columns}},
    .scan_size = sizeof(struct line_scan),
    .open = open_lines,
    .next = next_access,
    .close = close_lines,
};

#define SIDE_LOCATORS(side)                                                                                            \
    static void *locate_##side(struct scan *scan)                                                                      \
    {                                                                                                                  \
        return &((struct conflict *)scan->row)->side;                                                                  \
    }                                                                                                                  \
    static void *locate_##side##_place(struct scan *scan)                                                              \
    {                                                                                                                  \
        return ((struct conflict *)scan->row)->side.place;                                                             \
    }                                                                                                                  \
    static void *locate_##side##_typing(struct scan *scan)                                                             \
    {                                                                                                                  \
        return (void *)((struct conflict *)scan->row)->side.typing;                                                    \
    }

SIDE_LOCATORS(writer)
SIDE_LOCATORS(reader)

static const struct column side_columns[] = {
    MEMBER("line_offset", INTEGER, struct line_visit, offset, "bytes from the start of the line"), DATA_SYMBOL, {0}};

static const struct column conflict_columns[] = {
    MEMBER("sharing", TEXT, struct conflict, sharing,
           "`true sharing` if the two access the same bytes, else `false sharing`"),
    MEMBER("objects", TEXT, struct conflict, objects, "`one object` or `neighbouring objects`; NULL without types"),
    MEMBER("writes", INTEGER, struct conflict, writes, "the writer's samples on this line"),
    MEMBER("hitm", INTEGER, struct conflict, hitm,
           "the reader's, shared out among other threads' writers by their `writes`"),
    MEMBER("peer", INTEGER, struct conflict, peer, "likewise"),
    {0},
};

const struct table cacheline_conflicts_table = {
    "cacheline_conflicts",
    "For each contended line, each instruction that wrote it paired with each that then missed on it in another "
    "thread.",
    {{line_columns, locate_line},
     {conflict_columns},
     {side_columns, locate_writer, "writer_"},
     {place_columns, locate_writer_place, "writer_"},
     {type_columns, locate_writer_typing, "writer_"},
     {side_columns, locate_reader, "reader_"},
     {place_columns, locate_reader_place, "reader_"},
     {type_columns, locate_reader_typing, "reader_"}},
    .scan_size = sizeof(struct line_scan),
    .open = open_conflicts,
    .next = next_conflict,
    .close = close_lines,
};
