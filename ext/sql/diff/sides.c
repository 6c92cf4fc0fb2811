#include "sql/diff/sides.h"

#include "sql/diff/event_groups.h"

struct run_query run_query_start(struct sides *sides, const struct diff_run *run, const char *sql)
{
    struct run_query query = {sides};
    int code = sqlite3_prepare_v2(sides->connection->database, sql, -1, &query.statement, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_bind_text(query.statement, 1, run->argument, -1, SQLITE_STATIC);
    if (code != SQLITE_OK)
        fail_as_query_did(sides->task, code);
    return query;
}

bool run_query_next(struct run_query *query)
{
    if (!task_ok(query->sides->task))
        return false;
    int code = sqlite3_step(query->statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        fail_as_query_did(query->sides->task, code);
    return code == SQLITE_ROW;
}

const char *run_query_text(struct run_query *query, int column)
{
    if (sqlite3_column_type(query->statement, column) == SQLITE_NULL)
        return NULL;
    const char *text = (const char *)sqlite3_column_text(query->statement, column);
    if (text)
        return pool_intern(&query->sides->pool, text, strlen(text));
    memory_note_failure();
    return NULL;
}

int64_t run_query_integer(struct run_query *query, int column)
{
    if (sqlite3_column_type(query->statement, column) == SQLITE_NULL)
        return UNKNOWN;
    return sqlite3_column_int64(query->statement, column);
}

void run_query_end(struct run_query *query)
{
    sqlite3_finalize(query->statement);
}

static bool read_header(struct sides *sides, struct diff_run *run)
{
    RUN_QUERY(query, sides, run, "SELECT key, value FROM " OWN("header"));
    while (run_query_next(&query)) {
        const char *key = run_query_text(&query, 0);
        if (same_text(key, "hostname"))
            run->host = run_query_text(&query, 1);
        if (same_text(key, "filters"))
            run->filters = run_query_text(&query, 1);
        if (same_text(key, "data_size"))
            run->size = run_query_integer(&query, 1);
        if (same_text(key, "first_sample_time") && run_query_integer(&query, 1))
            run->start_time = run_query_integer(&query, 1);
    }
    return task_ok(sides->task);
}

// One recording that is given twice, perhaps as a copy, would pose as two runs that agree exactly.
static bool is_repeated(const struct sides *sides, const struct diff_run *run)
{
    vector_each (other, &sides->runs) {
        bool is_copy = run->start_time != UNKNOWN && run->start_time == other->start_time && run->size == other->size &&
                       run->host == other->host;
        if (other->side == run->side && other->filters == run->filters &&
            (is_copy || same_text(other->path, run->path)))
            return true;
    }
    return false;
}

static bool add_side(struct sides *sides, enum side side, const struct recording *member)
{
    side_runs listed AUTO_FREE = {0};
    if (!session_list_runs(&sides->connection->session, member, &sides->pool, &listed))
        return false;
    vector_each (entry, &listed) {
        struct diff_run run = {side, entry->argument, entry->path, .start_time = UNKNOWN, .size = UNKNOWN};
        if (!read_header(sides, &run))
            return false;
        if (is_repeated(sides, &run))
            continue;
        if (!vector_push(&sides->runs, run))
            return false;
        sides->experiment.runs[side]++;
    }
    return true;
}

// Whether the sides are known to have taken turns on one machine, as in ABABAB or ABBAAB.
static bool do_sides_alternate(const struct sides *sides)
{
    struct start {
        uint64_t time;
        enum side side;
    };
    LOCAL_VECTOR(struct start, starts);
    vector_each (run, &sides->runs)
        if (run->start_time == UNKNOWN || run->host != sides->runs.items->host ||
            !vector_push(&starts, (struct start){run->start_time, run->side}))
            return false;
    if (!vector_sort_by(&starts, time))
        return false;
    size_t turns = 0;
    for (size_t i = 1; i < starts.count; i++)
        turns += starts.items[i].side != starts.items[i - 1].side;
    const size_t *runs = sides->experiment.runs;
    return turns >= 2 && (turns >= runs[CURRENT] || turns >= runs[BASELINE]);
}

bool sides_open(struct sides *sides, const struct recording *current)
{
    struct recording *baseline = session_get(&sides->connection->session, BASELINE_NAME, sides->task);
    bool has_runs = baseline && add_side(sides, CURRENT, current) && add_side(sides, BASELINE, baseline);
    recording_release(baseline);
    if (!has_runs)
        return false;
    sides->experiment.alternates = do_sides_alternate(sides);
    return event_groups_find(sides);
}

void sides_free(struct sides *sides)
{
    vector_each (run, &sides->runs)
        vector_free(&run->events);
    vector_free(&sides->runs);
    vector_free(&sides->groups);
    pool_free(&sides->pool);
}
