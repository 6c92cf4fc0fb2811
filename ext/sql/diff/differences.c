#include "sql/diff/differences.h"

#include "sql/diff/blind_spots.h"
#include "sql/diff/event_groups.h"

#include <math.h>

#define ROWS(table, columns) "SELECT event, " columns ", samples, period FROM " OWN(table)
#define SYMBOLS ROWS("symbol_counts", "mode, base_symbol(symbol), dso, NULL")

static const struct {
    const char *name;
    // These give event, mode, name, detail, reason, samples and period. The first is quicker, but may lack the mode.
    const char *rows, *rows_by_mode;
    const struct sample_naming *naming;
} kinds[DIFF_KIND_COUNT] = {
    // The functions show how the machine drifted. A missing binary does not change the total.
    [DIFF_TOTAL] = {"total", SYMBOLS, SYMBOLS, NULL},
    [DIFF_SYMBOL] = {"symbol", SYMBOLS, SYMBOLS, &naming_by_function},
    [DIFF_FIELD] = {"field", ROWS("data_types", "NULL, type, field, type_reason"),
                    ROWS("sample_counts", "mode, type, field, type_reason"), &naming_by_type},
    [DIFF_OWNER] = {"owner", ROWS("owner_counts", "NULL, owner, owner_function, owner_reason"), NULL, &naming_by_type},
};

// A row while the runs are added up.
struct diff_sums {
    struct diff_key {
        const struct event_group *group;
        const char *name, *detail, *reason;
    } key;
    const char *dsos[SIDE_COUNT]; // of a function: the first by name
    __int128 periods[SIDE_COUNT];
    int64_t run_samples, run_period; // of the run that is being read
    struct change change;
};
ASSERT_KEY(struct diff_key, group, name, detail, reason);

struct diff {
    struct sides *sides;
    enum diff_kind kind;
    const char *query;
    MAP(struct diff_sums) rows;
    struct diff_sums *totals; // for each event group
    double *hidden;           // likewise; see blind_spots_check
};

static void diff_free(struct diff *diff)
{
    map_free(&diff->rows);
    free(diff->totals);
    free(diff->hidden);
}

const char *diff_kind_name(enum diff_kind kind)
{
    return kinds[kind].name;
}

static bool is_by_function(const struct diff *diff)
{
    return diff->kind == DIFF_SYMBOL || diff->kind == DIFF_TOTAL;
}

// False if a sum overflows.
static bool add_samples(struct diff_sums *sums, struct run_query *query)
{
    return !__builtin_add_overflow(sums->run_samples, sqlite3_column_int64(query->statement, 5), &sums->run_samples) &&
           !__builtin_add_overflow(sums->run_period, sqlite3_column_int64(query->statement, 6), &sums->run_period);
}

static bool add_row(struct diff *diff, const struct diff_run *run, const struct event_group *group,
                    struct run_query *query)
{
    const char *detail = run_query_text(query, 3);
    struct diff_key key = {group, run_query_text(query, 2), detail, run_query_text(query, 4)};
    // A function is matched by its name alone, since its program may have been renamed.
    if (is_by_function(diff))
        key.detail = key.name ? NULL : binary_stem(&diff->sides->pool, detail);
    struct diff_sums *sums = map_put(&diff->rows, &key);
    if (!sums)
        return false;
    const char **dso = &sums->dsos[run->side];
    if (is_by_function(diff) && detail && (!*dso || strcmp(detail, *dso) < 0))
        *dso = detail;
    if (!add_samples(sums, query) || !add_samples(&diff->totals[group - diff->sides->groups.items], query))
        return task_fail(diff->sides->task, "%s: its periods add up to more than 64 bits hold", run->path);
    return true;
}

static void finish_run(struct diff_sums *sums, enum side side, size_t runs)
{
    spread_add_run(&sums->change.sides[side], runs, sums->run_samples, sums->run_period);
    sums->periods[side] += sums->run_period;
    sums->run_samples = sums->run_period = 0;
}

static bool choose_query(struct diff *diff)
{
    diff->query = kinds[diff->kind].rows;
    vector_each (group, &diff->sides->groups) {
        if (group->absent)
            continue;
        const char *fault = NULL;
        if (group->modes_differ)
            diff->query = kinds[diff->kind].rows_by_mode;
        if (!diff->query)
            fault = "whether the kernel or user code was sampled; record all with the same -e";
        else if (diff->kind == DIFF_OWNER && group->stacks_differ)
            fault = "their stacks; record all with the same -g or --call-graph";
        if (fault)
            return task_fail(diff->sides->task, "the owners of %s cannot be compared, because its runs differ in %s",
                             group->label, fault);
    }
    return true;
}

// `runs` counts those of its side so far, with this one.
static bool read_run(struct diff *diff, const struct diff_run *run, size_t runs)
{
    RUN_QUERY(query, diff->sides, run, diff->query);
    while (run_query_next(&query)) {
        const struct event_group *group = event_group_of(diff->sides, run, run_query_text(&query, 0));
        if (group && event_group_takes_mode(group, run_query_text(&query, 1)) && !add_row(diff, run, group, &query))
            return false;
    }
    vector_each (sums, &diff->rows)
        finish_run(sums, run->side, runs);
    for (size_t i = 0; i < diff->sides->groups.count; i++)
        finish_run(&diff->totals[i], run->side, runs);
    return task_ok(diff->sides->task);
}

static bool has_samples(const struct diff_sums *sums)
{
    return sums->change.sides[CURRENT].samples || sums->change.sides[BASELINE].samples;
}

// Some events may go without a match, but not all that have samples.
static bool check_events(const struct diff *diff)
{
    const struct event_group *unmatched = NULL;
    bool has_match = false;
    vector_each (group, &diff->sides->groups) {
        if (!has_samples(&diff->totals[group - diff->sides->groups.items]))
            continue;
        has_match |= !group->absent;
        if (group->absent && !unmatched)
            unmatched = group;
    }
    return has_match || !unmatched || event_group_fail(diff->sides, unmatched);
}

static union cell percent_cell(double part, double whole)
{
    return whole > 0 ? (union cell){.real = 100 * part / whole} : integer_cell(UNKNOWN);
}

static const char *label_of(struct pool *pool, enum diff_kind kind, const struct difference *row)
{
    if (kind == DIFF_TOTAL)
        return "total";
    if (!row->name) {
        const char *instead = kind == DIFF_SYMBOL ? row->detail : row->reason;
        return pool_format(pool, "(%s)", instead ? instead : "no mapping");
    }
    if (!row->detail || kind == DIFF_SYMBOL)
        return row->name;
    return pool_format(pool, kind == DIFF_FIELD ? "%s.%s" : "%s in %s", row->name, row->detail);
}

static const char *basis_of(struct sides *sides, const struct event_group *group)
{
    static const char *const names[] = {
        [BASIS_COUNTS] = "counts", [BASIS_RUNS] = "runs", [BASIS_ALTERNATING_RUNS] = "alternating runs"};
    const char *name = names[experiment_basis(&sides->experiment)];
    if (!group->modes_differ)
        return name;
    return pool_format(&sides->pool, "%s, %s mode only", name, group->modes == IN_USER ? "user" : "kernel");
}

static struct difference describe(struct diff *diff, const struct diff_sums *sums, const struct event_group *group)
{
    const size_t index = group - diff->sides->groups.items, *runs = diff->sides->experiment.runs;
    const struct spread *own = sums->change.sides, *total = diff->totals[index].change.sides;
    struct difference row = {kinds[diff->kind].name, group->label,     NULL,
                             sums->key.name,         sums->key.detail, sums->key.reason};
    if (diff->kind == DIFF_SYMBOL)
        row.detail = sums->dsos[CURRENT] ? sums->dsos[CURRENT] : sums->dsos[BASELINE];
    row.label = label_of(&diff->sides->pool, diff->kind, &row);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        row.percent[side] = percent_cell(own[side].mean, total[side].mean);
        row.period[side] = (int64_t)((sums->periods[side] + runs[side] / 2) / (__int128)runs[side]);
        row.samples[side] = own[side].samples;
        row.runs[side] = (int64_t)runs[side];
    }
    // Any row might have had the samples that a missing binary hides.
    double low = sums->change.low - diff->hidden[index], high = sums->change.high + diff->hidden[index];
    row.change = (int64_t)((uint64_t)row.period[CURRENT] - (uint64_t)row.period[BASELINE]);
    row.change_percent = percent_cell(own[CURRENT].mean - own[BASELINE].mean, total[BASELINE].mean);
    row.low_percent = percent_cell(low, total[BASELINE].mean);
    row.high_percent = percent_cell(high, total[BASELINE].mean);
    row.significant = low > 0 || high < 0;
    row.basis = basis_of(diff->sides, group);
    return row;
}

struct difference difference_not_compared(enum diff_kind kind, const char *event, const char *cause)
{
    const union cell none = integer_cell(UNKNOWN);
    return (struct difference){.kind = kinds[kind].name,
                               .event = event,
                               .label = "(not compared)",
                               .percent = {none, none},
                               .period = {UNKNOWN, UNKNOWN},
                               .change = UNKNOWN,
                               .samples = {UNKNOWN, UNKNOWN},
                               .change_percent = none,
                               .low_percent = none,
                               .high_percent = none,
                               .significant = UNKNOWN,
                               .basis = cause,
                               .runs = {UNKNOWN, UNKNOWN}};
}

static bool append_group(struct diff *diff, const struct event_group *group, difference_list *list)
{
    struct diff_sums *total = &diff->totals[group - diff->sides->groups.items];
    if (!has_samples(total))
        return true;
    if (group->absent) {
        const char *cause = pool_format(&diff->sides->pool, "not compared: %s has no such event", group->absent->path);
        return vector_push(list, difference_not_compared(diff->kind, group->label, cause));
    }
    change_list changes AUTO_FREE = {0};
    vector_each (sums, &diff->rows)
        if (sums->key.group == group && !vector_push(&changes, &sums->change))
            return false;
    if (!changes_estimate(&diff->sides->experiment, &changes, &total->change))
        return false;
    if (diff->kind == DIFF_TOTAL)
        return vector_push(list, describe(diff, total, group));
    vector_each (sums, &diff->rows)
        if (sums->key.group == group && !vector_push(list, describe(diff, sums, group)))
            return false;
    return true;
}

bool differences_append(struct sides *sides, enum diff_kind kind, difference_list *list)
{
    struct diff diff CLEANUP(diff_free) = {sides, kind};
    diff.totals = memory_zeroed(sides->groups.count + 1, sizeof *diff.totals);
    diff.hidden = memory_zeroed(sides->groups.count + 1, sizeof *diff.hidden);
    if (!diff.totals || !diff.hidden || !choose_query(&diff))
        return false;
    size_t runs_read[SIDE_COUNT] = {0};
    vector_each (run, &sides->runs)
        if (!read_run(&diff, run, ++runs_read[run->side]))
            return false;
    if (!check_events(&diff))
        return false;
    if (kinds[kind].naming && !blind_spots_check(sides, kinds[kind].naming, diff.hidden))
        return false;
    vector_each (group, &sides->groups)
        if (!append_group(&diff, group, list) || !task_continues(sides->task, "comparing", -1))
            return false;
    return task_ok(sides->task);
}
