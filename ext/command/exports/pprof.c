// `dtprof pprof`: samples by stack, labelled with their thread's name, type, field and owner.
#include "command/exports/pprof_profile.h"
#include "command/exports/writers.h"

// The columns of the queries that give samples. Those from COMM on become labels.
enum { EVENT, SAMPLES, PERIOD, STACK, BINARY, ADDRESS, DSO, SYMBOL, COMM, TYPE, FIELD, OWNER, COLUMN_COUNT };
enum { LABEL_COUNT = COLUMN_COUNT - COMM };

static const char *const label_names[LABEL_COUNT] = {"comm", "type", "field", "owner"};

// A field's label holds its type too, since `next` alone says little.
#define TYPE_AND_FIELD "type, coalesce(type || iif(field GLOB '[[]*', '', '.') || field, global_name)"

#define EACH_SAMPLE                                                                                                    \
    "SELECT event, 1, period, stack_id, binary_id, address, dso, symbol, comm, " TYPE_AND_FIELD ", owner "             \
    "FROM dtprof_samples "
#define COUNTED_PLACES                                                                                                 \
    "SELECT event, samples, period, NULL, binary_id, address, dso, symbol, comm, " TYPE_AND_FIELD ", NULL "            \
    "FROM dtprof_sample_counts "
#define COUNTED_STACKS                                                                                                 \
    "SELECT event, samples, period, stack_id, NULL, NULL, NULL, NULL, comm, NULL, NULL, NULL FROM "                    \
    "dtprof_stack_counts "

struct pprof_export {
    struct pprof_profile profile;
    VECTOR(int64_t) events; // their names' numbers; each has two values in a sample, its count and its period
    struct pprof_label labels[LABEL_COUNT];
    sqlite3_stmt *frames, *leaf_line;
};

static void add_events(struct pprof_export *export, sqlite3 *database)
{
    LOCAL_QUERY(events, database,
                "SELECT event, iif(name IN ('cpu-clock', 'task-clock', 'offcpu-time'), 'nanoseconds', 'count') "
                "FROM dtprof_symbol_counts LEFT JOIN dtprof_events USING (event) "
                "GROUP BY event ORDER BY sum(samples), event DESC");
    while (query_next(events)) {
        const char *event = column_text(events, 0);
        (void)vector_push(&export->events, pprof_string(&export->profile, event));
        pprof_add_sample_type(&export->profile, format_sql("%s_samples", event), "count");
        pprof_add_sample_type(&export->profile, event, column_text(events, 1));
    }
    if (!export->events.count)
        fail("there are no samples to export");
}

static void add_binaries(struct pprof_export *export, sqlite3 *database)
{
    LOCAL_QUERY(binaries, database,
                "SELECT binary_id, path, build_id FROM dtprof_binaries "
                "LEFT JOIN (SELECT binary_id, sum(samples) AS samples FROM dtprof_symbol_counts GROUP BY 1) "
                "USING (binary_id) ORDER BY samples DESC, path");
    while (query_next(binaries))
        pprof_add_binary(&export->profile, sqlite3_column_int64(binaries, 0), column_text(binaries, 1),
                         column_text(binaries, 2));
}

// Code without a symbol is named as in `folded`, by its binary.
static uint64_t function_of(struct pprof_export *export, const char *name, const char *dso, const char *file)
{
    LOCAL_TEXT(stand_in);
    if (!name)
        text_format(&stand_in, dso && *dso == '[' ? "%s" : "[%s]", dso ? dso : "unknown");
    return pprof_function(&export->profile, name ? name : text_string(&stand_in), file);
}

static void set_stack(struct pprof_export *export, Pprof__Sample *sample, int64_t stack_id)
{
    enum { IS_INLINED, FUNCTION, FRAME_DSO, FILE_NAME, LINE, FRAME_BINARY, FRAME_ADDRESS };
    sqlite3_stmt *frames = export->frames;
    LOCAL_VECTOR(uint64_t, locations);
    LOCAL_VECTOR(struct pprof_line, lines);
    sqlite3_reset(frames);
    sqlite3_bind_int64(frames, 1, stack_id);
    while (query_next(frames)) {
        uint64_t function = function_of(export, column_text(frames, FUNCTION), column_text(frames, FRAME_DSO),
                                        column_text(frames, FILE_NAME));
        (void)vector_push(&lines, (struct pprof_line){function, sqlite3_column_int64(frames, LINE)});
        if (sqlite3_column_int(frames, IS_INLINED))
            continue;
        uint64_t location = pprof_location(&export->profile, sqlite3_column_int64(frames, FRAME_BINARY),
                                           sqlite3_column_int64(frames, FRAME_ADDRESS), lines.items, lines.count);
        (void)vector_push(&locations, location);
        lines.count = 0;
    }
    pprof_set_stack(&export->profile, sample, locations.items, locations.count);
}

// A sample without a stack has one frame: its function, at that function's own line.
static void set_leaf(struct pprof_export *export, Pprof__Sample *sample, sqlite3_stmt *row)
{
    sqlite3_stmt *leaf = export->leaf_line;
    sqlite3_reset(leaf);
    sqlite3_bind_value(leaf, 1, sqlite3_column_value(row, BINARY));
    sqlite3_bind_value(leaf, 2, sqlite3_column_value(row, ADDRESS));
    bool has_line = query_next(leaf);
    const char *file = has_line ? column_text(leaf, 0) : NULL;
    struct pprof_line line = {function_of(export, column_text(row, SYMBOL), column_text(row, DSO), file),
                              has_line ? sqlite3_column_int64(leaf, 1) : 0};
    uint64_t location = pprof_location(&export->profile, sqlite3_column_int64(row, BINARY),
                                       sqlite3_column_int64(row, ADDRESS), &line, 1);
    pprof_set_stack(&export->profile, sample, &location, 1);
}

static void add_row(struct pprof_export *export, sqlite3_stmt *row)
{
    bool has_stack = sqlite3_column_type(row, STACK) != SQLITE_NULL;
    uint64_t key = has_stack
                       ? (uint64_t)sqlite3_column_int64(row, STACK)
                       : hash_mix(hash_mix(1, sqlite3_column_int64(row, BINARY)), sqlite3_column_int64(row, ADDRESS));
    for (int label = 0; label < LABEL_COUNT; label++)
        export->labels[label].text = pprof_string(&export->profile, column_text(row, COMM + label));
    Pprof__Sample *sample = pprof_sample(&export->profile, key, export->labels, LABEL_COUNT);
    if (!sample->location_ids && has_stack)
        set_stack(export, sample, sqlite3_column_int64(row, STACK));
    else if (!sample->location_ids)
        set_leaf(export, sample, row);
    int64_t event = pprof_string(&export->profile, column_text(row, EVENT));
    for (size_t i = 0; i < export->events.count; i++)
        if (export->events.items[i] == event) {
            sample->values[2 * i] += sqlite3_column_int64(row, SAMPLES);
            sample->values[2 * i + 1] += sqlite3_column_int64(row, PERIOD);
        }
}

// Only `samples` has stacks, fields and owners together. A saved profile may lack it, and in a trace it has a row for
// every instruction.
static const char *choose_samples(sqlite3 *database)
{
    if (query_integer(database, "SELECT state = 'left out' FROM dtprof_saved_contents WHERE name = 'samples'")) {
        fputs("dtprof: the profile was saved without --samples, so no sample has an owner, and no stack a field\n",
              stderr);
        return COUNTED_STACKS "UNION ALL " COUNTED_PLACES "WHERE event NOT IN (SELECT event FROM dtprof_stack_counts)";
    }
    char *traced AUTO_FREE = query_text(database, "SELECT group_concat(quote(event)) FROM dtprof_events "
                                                  "WHERE pmu IN ('cs_etm', 'intel_pt')");
    if (!traced)
        return EACH_SAMPLE;
    char *others AUTO_FREE =
        query_text(database, "SELECT group_concat(quote(event)) FROM dtprof_events WHERE event NOT IN (%s)", traced);
    return format_sql(COUNTED_PLACES "WHERE event IN (%s) UNION ALL " EACH_SAMPLE "WHERE event IN (%s)", traced,
                      others ? others : "");
}

void write_pprof(const struct request *request)
{
    sqlite3 *database = request->database;
    struct pprof_export export = {0};
    pprof_start(&export.profile);
    for (int label = 0; label < LABEL_COUNT; label++)
        export.labels[label].key = pprof_string(&export.profile, label_names[label]);
    add_events(&export, database);
    add_binaries(&export, database);
    export.frames = query(database, "SELECT is_inlined, function, dso, source_file, source_line, binary_id, address "
                                    "FROM dtprof_source_frames WHERE stack_id = ?");
    export.leaf_line = query(database, "SELECT source_file, source_line FROM dtprof_inlines "
                                       "WHERE binary_id = ? AND address = ? ORDER BY +depth DESC");
    LOCAL_QUERY(rows, database, "%s", choose_samples(database));
    while (query_next(rows))
        add_row(&export, rows);
    query_close(&export.frames);
    query_close(&export.leaf_line);
    vector_free(&export.events);
    pprof_finish(&export.profile, stdout);
}
