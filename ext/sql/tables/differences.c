// The runs of a side, and how the current side differs from the baseline.
#include "sql/diff/differences.h"

struct runs_scan {
    struct scan scan;
    struct pool pool;
    side_runs runs;
};

static bool open_runs(struct scan *scan)
{
    struct runs_scan *own = (struct runs_scan *)scan;
    return session_list_runs(&scan->connection->session, scan->recording, &own->pool, &own->runs);
}

static bool next_run(struct scan *scan)
{
    struct runs_scan *own = (struct runs_scan *)scan;
    if (scan->next_row == own->runs.count)
        return false;
    scan->position = scan->next_row++;
    scan->row = &own->runs.items[scan->position];
    return true;
}

static void close_runs(struct scan *scan)
{
    struct runs_scan *own = (struct runs_scan *)scan;
    vector_free(&own->runs);
    pool_free(&own->pool);
}

static const struct column run_columns[] = {
    MEMBER("run", INTEGER, struct side_run, number, "its number, from the option `run`"),
    MEMBER("argument", TEXT, struct side_run, argument, "such as `baseline#2`, which any table takes as its recording"),
    MEMBER("path", TEXT, struct side_run, path, "its file"),
    {0},
};

const struct table dtprof_runs_table = {
    "dtprof_runs",       "The runs that were opened as the current recording, or under a name.",
    {{run_columns}},     .scan_size = sizeof(struct runs_scan),
    .open = open_runs,   .next = next_run,
    .close = close_runs, .is_never_saved = true,
};

struct differences_scan {
    struct scan scan;
    struct sides sides;
    difference_list rows;
};

static const char no_baseline[] =
    "there is no baseline to compare with; give --baseline FILE, or call dtprof_open('FILE', 'name=baseline')";

static bool open_differences(struct scan *scan)
{
    struct differences_scan *own = (struct differences_scan *)scan;
    own->sides = (struct sides){scan->connection, scan->task};
    bool has_baseline = session_has_name(&scan->connection->session, BASELINE_NAME);
    if (has_baseline && !sides_open(&own->sides, scan->recording))
        return false;
    for (enum diff_kind kind = 0; kind < DIFF_KIND_COUNT && task_ok(scan->task); kind++) {
        if (!scan_allows(scan, "kind", text_cell(diff_kind_name(kind))))
            continue;
        if (has_baseline)
            differences_append(&own->sides, kind, &own->rows);
        else
            (void)vector_push(&own->rows, difference_not_compared(kind, NULL, no_baseline));
    }
    return task_ok(scan->task);
}

static bool next_difference(struct scan *scan)
{
    struct differences_scan *own = (struct differences_scan *)scan;
    if (scan->next_row == own->rows.count)
        return false;
    scan->row = &own->rows.items[scan->next_row++];
    return true;
}

static void close_differences(struct scan *scan)
{
    struct differences_scan *own = (struct differences_scan *)scan;
    vector_free(&own->rows);
    sides_free(&own->sides);
}

#define COLUMN(name, type, member, description) MEMBER(name, type, struct difference, member, description)

static const struct column difference_columns[] = {
    COLUMN("kind", TEXT, kind, "total, symbol, field or owner; only those that the query allows are worked out"),
    COLUMN("event", TEXT, event,
           "the event's plain name, or its full name where two have the same plain one; NULL if no baseline is open"),
    COLUMN("label", TEXT, label, "the next three columns in a few words; never NULL"),
    COLUMN("name", TEXT, name, "the function, type or owner"),
    COLUMN("detail", TEXT, detail, "the function's binary, the type's field, or the owner's function"),
    COLUMN("reason", TEXT, reason, "why there is no type or owner"),
    COLUMN("percent", REAL, percent[CURRENT], "the share of the event's period now"),
    COLUMN("baseline_percent", REAL, percent[BASELINE], "the share in the baseline"),
    COLUMN("period", INTEGER, period[CURRENT], "the period now, as a mean over the runs"),
    COLUMN("baseline_period", INTEGER, period[BASELINE], "the same in the baseline"),
    COLUMN("change", INTEGER, change, "the first less the second"),
    COLUMN("samples", INTEGER, samples[CURRENT], "how many samples there are now, in all runs together"),
    COLUMN("baseline_samples", INTEGER, samples[BASELINE], "how many there were"),
    COLUMN("change_percent", REAL, change_percent, "the change, as a share of the baseline's total period"),
    COLUMN("low_percent", REAL, low_percent, "the low end of its interval"),
    COLUMN("high_percent", REAL, high_percent, "the high end"),
    COLUMN("significant", INTEGER, significant, "1 if the interval leaves out zero"),
    COLUMN("basis", TEXT, basis,
           "what the interval rests on: counts, runs or alternating runs; or why nothing is compared"),
    COLUMN("runs", INTEGER, runs[CURRENT], "how many different runs there are now"),
    COLUMN("baseline_runs", INTEGER, runs[BASELINE], "how many the baseline has"),
    {0},
};

const struct table differences_table = {
    "differences",
    "The current runs against those named `baseline`: in total, and by function, field and owner. See "
    "[comparing](comparing.md).",
    {{difference_columns}},
    .scan_size = sizeof(struct differences_scan),
    .open = open_differences,
    .next = next_difference,
    .close = close_differences,
    .has_no_position = true,
    .is_never_saved = true,
};
