// `dtprof flame` and `dtprof folded`: the stacks of one event, since different events never add up.
#include "command/exports/writers.h"

// The event with the most samples. The user is told of the others, which are left out.
static const char *choose_event(sqlite3 *database, const char *counted_table)
{
    LOCAL_QUERY(events, database,
                "SELECT event, count(*) OVER () - 1 FROM %s GROUP BY event ORDER BY sum(samples) DESC, event",
                counted_table);
    if (!query_next(events))
        return NULL;
    if (sqlite3_column_int(events, 1))
        fprintf(stderr, "dtprof: this is of %s, which has the most samples; -e picks another event\n",
                column_text(events, 0));
    return format_sql("%s", column_text(events, 0));
}

// The baseline's event has the same plain name, and a mode in common: `cycles:u` goes with `cycles`, but not with
// `cycles:k`.
static const char *baseline_event(sqlite3 *database, const char *event)
{
    char *match AUTO_FREE =
        query_text(database,
                   "SELECT b.event FROM dtprof_stack_counts('baseline') JOIN dtprof_events('baseline') b USING (event) "
                   "JOIN dtprof_events e ON e.event = %Q AND e.name = b.name "
                   "WHERE e.modes = b.modes OR 'both' IN (e.modes, b.modes) "
                   "GROUP BY b.event ORDER BY b.event = e.event DESC, sum(samples) DESC",
                   event);
    if (!match)
        fail("the baseline has no call stacks of %s; record both with the same -e and -g", event);
    return format_sql("%s", match);
}

// A query with the columns comm, folded, period and baseline, which is NULL if there is none.
static const char *stacks_sql(const struct request *request, const char *event)
{
    const char *stacks =
        format_sql("SELECT comm, folded, period, %s AS baseline FROM dtprof_stack_counts WHERE event = %Q",
                   request->has_baseline ? "0" : "NULL", event);
    if (!request->has_baseline)
        return stacks;
    return format_sql(
        "%s UNION ALL SELECT comm, folded, 0, period FROM dtprof_stack_counts('baseline') WHERE event = %Q", stacks,
        baseline_event(request->database, event));
}

void write_flame_graph(const struct request *request)
{
    const char *event = choose_event(request->database, "dtprof_stack_counts");
    if (!event)
        fail("the recording has no call stacks; record with perf record -g");
    char *svg AUTO_FREE = query_text(request->database, "SELECT flame_graph(folded, period, baseline, %Q) FROM (%s)",
                                     event, stacks_sql(request, event));
    puts(svg);
}

// Without stacks, each function stands alone under its thread.
static const char *functions_sql(const struct request *request)
{
    if (request->has_baseline)
        fail("the recording has no call stacks; record with perf record -g, or use dtprof diff");
    return format_sql("SELECT comm, period, NULL AS baseline, replace(coalesce(symbol, iif(dso GLOB '[[]*', dso, "
                      "       '[' || coalesce(dso, 'unknown') || ']')), ';', ':') AS folded "
                      "FROM dtprof_symbol_counts WHERE event = %Q",
                      choose_event(request->database, "dtprof_symbol_counts"));
}

void write_folded(const struct request *request)
{
    const char *event = choose_event(request->database, "dtprof_stack_counts");
    LOCAL_QUERY(lines, request->database,
                "SELECT replace(coalesce(comm, '[unknown]'), ';', ':') || ';' || folded, sum(baseline), sum(period) "
                "FROM (%s) GROUP BY 1 ORDER BY 1",
                event ? stacks_sql(request, event) : functions_sql(request));
    while (query_next(lines)) {
        fputs(column_text(lines, 0), stdout);
        if (request->has_baseline)
            printf(" %s", column_text(lines, 1));
        printf(" %s\n", column_text(lines, 2));
    }
}
