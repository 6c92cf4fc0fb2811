#include "sql/diff/blind_spots.h"

#include "sql/diff/event_groups.h"

#include <math.h>

// The share of a run's event that a blind spot must have to fail the diff.
static const double LEAST_TO_FAIL = 0.01;
// How much more of one binary's samples a run leaves unnamed than another: enough to ask why, and beyond doubt.
static const double SUSPECT_GAP = 0.1, PLAIN_GAP = 0.8;
enum { LEAST_SAMPLES_FOR_GAP = 20 };

struct sample_naming {
    const char *noun;
    const char *sql;         // gives the members of `struct sight`
    bool has_row_per_binary; // for the samples without a name
};

#define SIGHTS(table, unnamed, named)                                                                                  \
    "SELECT event, mode, dso, total(samples), total(period), total(period) FILTER (WHERE " unnamed "), "               \
    "total(period) FILTER (WHERE " named ") FROM " OWN(table) " GROUP BY event, mode, dso"

const struct sample_naming naming_by_function = {"function",
                                                 SIGHTS("symbol_counts", "symbol IS NULL", "symbol IS NOT NULL"), true};
const struct sample_naming naming_by_type = {
    "type",
    SIGHTS("sample_counts", "type_reason IN ('no binary', 'no debug info', 'instruction not decoded')",
           "type IS NOT NULL"),
    false};

// One run's samples of one event in one binary. Without a stem, in all binaries.
struct sight {
    struct sight_key {
        const struct event_group *group;
        const char *stem;
        const struct diff_run *run;
    } key;
    const char *dso;
    double samples, period;
    double unnamed, named; // periods; a sample may lack a name for other reasons than its binary
};
ASSERT_KEY(struct sight_key, group, stem, run);

// The same over all runs.
struct binary_sights {
    struct sight_key key;
    const struct sight *worst; // with the largest share of its event unnamed
    const struct sight *best;  // with the smallest share of the binary unnamed
    double largest_share[SIDE_COUNT];
};

struct survey {
    struct sides *sides;
    const struct sample_naming *naming;
    MAP(struct sight) sights;
    MAP(struct binary_sights) binaries;
};

static void survey_free(struct survey *survey)
{
    map_free(&survey->sights);
    map_free(&survey->binaries);
}

const char *binary_stem(struct pool *pool, const char *dso)
{
    if (!dso)
        return NULL;
    if (starts_with(dso, "[JIT] "))
        return pool_intern(pool, dso, strlen("[JIT]"));
    const char *version = strstr(dso, ".so.");
    return version ? pool_intern(pool, dso, version + strlen(".so") - dso) : dso;
}

static void add_to_sight(struct survey *survey, struct sight_key key, const char *dso, struct run_query *query)
{
    struct sight *sight = map_put(&survey->sights, &key);
    if (!sight)
        return;
    double unnamed = sqlite3_column_double(query->statement, 5);
    if (!sight->dso || unnamed > sight->unnamed)
        sight->dso = dso;
    sight->samples += sqlite3_column_double(query->statement, 3);
    sight->period += sqlite3_column_double(query->statement, 4);
    sight->unnamed += unnamed;
    sight->named += sqlite3_column_double(query->statement, 6);
}

static bool read_sights(struct survey *survey, const struct diff_run *run)
{
    RUN_QUERY(query, survey->sides, run, survey->naming->sql);
    while (run_query_next(&query)) {
        const struct event_group *group = event_group_of(survey->sides, run, run_query_text(&query, 0));
        if (!group || group->absent || !event_group_takes_mode(group, run_query_text(&query, 1)))
            continue;
        const char *dso = run_query_text(&query, 2);
        add_to_sight(survey, (struct sight_key){group, NULL, run}, NULL, &query);
        if (dso)
            add_to_sight(survey, (struct sight_key){group, binary_stem(&survey->sides->pool, dso), run}, dso, &query);
    }
    return task_ok(survey->sides->task);
}

static double share_of_event(const struct survey *survey, const struct sight *sight, double period)
{
    struct sight_key whole = {sight->key.group, NULL, sight->key.run};
    return period / map_get(&survey->sights, &whole)->period;
}

static double blindness(const struct sight *sight)
{
    return sight->unnamed / sight->period;
}

static bool gather_binaries(struct survey *survey)
{
    vector_each (sight, &survey->sights) {
        if (!sight->key.stem || sight->period <= 0)
            continue;
        struct sight_key key = {sight->key.group, sight->key.stem, NULL};
        struct binary_sights *binary = map_put(&survey->binaries, &key);
        if (!binary)
            return false;
        if (!binary->worst || share_of_event(survey, sight, sight->unnamed) >
                                  share_of_event(survey, binary->worst, binary->worst->unnamed))
            binary->worst = sight;
        if (!binary->best || blindness(sight) < blindness(binary->best))
            binary->best = sight;
        double *largest = &binary->largest_share[sight->key.run->side];
        *largest = fmax(*largest, share_of_event(survey, sight, sight->period));
    }
    return true;
}

static const char *status_of(struct survey *survey, const struct sight *sight)
{
    RUN_QUERY(query, survey->sides, sight->key.run,
              "SELECT status FROM " OWN("binaries") " WHERE dso = ?2 ORDER BY status = 'ok'");
    sqlite3_bind_text(query.statement, 2, sight->dso, -1, SQLITE_STATIC);
    const char *status = run_query_next(&query) ? run_query_text(&query, 0) : NULL;
    return status ? status : "not found";
}

// A status begins with its kind, and goes on with the places that were searched.
static bool is_same_kind(const char *status, const char *other)
{
    size_t size = strcspn(status, ":");
    return size == strcspn(other, ":") && !strncmp(status, other, size);
}

// A binary that only `side` has may be the program under another name.
static const struct sight *find_stand_in(const struct survey *survey, const struct event_group *group, enum side side)
{
    vector_each (binary, &survey->binaries) {
        if (binary->key.group != group || binary->largest_share[side] < LEAST_TO_FAIL || binary->largest_share[!side])
            continue;
        if (binary->best->named >= binary->best->unnamed || survey->naming->has_row_per_binary)
            return binary->best;
    }
    return NULL;
}

// A run that may name what `binary->worst` does not, or NULL. Statuses open files, so they are looked at last.
static const struct sight *find_better_sight(struct survey *survey, const struct binary_sights *binary)
{
    const struct sight *worst = binary->worst, *best = binary->best;
    enum side other_side = !worst->key.run->side;
    double gap = blindness(worst) - blindness(best);
    if (gap > SUSPECT_GAP) {
        const char *status = status_of(survey, worst);
        // A stripped file and one that only lacks DWARF have the same kind of status.
        bool is_plain = gap > PLAIN_GAP && fmin(worst->samples, best->samples) >= LEAST_SAMPLES_FOR_GAP;
        if (strcmp(status, "ok") != 0 && (is_plain || !is_same_kind(status, status_of(survey, best))))
            return best;
    }
    if (binary->largest_share[other_side] || worst->unnamed <= PLAIN_GAP * (worst->unnamed + worst->named))
        return NULL;
    const struct sight *stand_in = find_stand_in(survey, binary->key.group, other_side);
    return stand_in && strcmp(status_of(survey, worst), "ok") != 0 ? stand_in : NULL;
}

bool blind_spots_check(struct sides *sides, const struct sample_naming *naming, double *hidden)
{
    struct survey survey CLEANUP(survey_free) = {sides, naming};
    vector_each (run, &sides->runs)
        if (!read_sights(&survey, run))
            return false;
    if (!gather_binaries(&survey))
        return false;
    vector_each (binary, &survey.binaries) {
        const struct sight *worst = binary->worst, *better = find_better_sight(&survey, binary);
        if (!better)
            continue;
        double share = share_of_event(&survey, worst, worst->unnamed);
        const char *remedy = "give the build that ran, unstripped, with binaries=DIR or symfs=DIR";
        if (starts_with(worst->dso, "[kernel"))
            remedy = "give the kernel that ran with vmlinux=FILE or kallsyms=FILE";
        if (starts_with(worst->dso, "[JIT] "))
            remedy = "have the runtime write a JIT map in every run, and keep it in place or in binaries=DIR";
        if (share >= LEAST_TO_FAIL)
            return task_fail(sides->task,
                             "%s: %.0f%% of its samples are in %s and have no %s, so they cannot be matched with those "
                             "of %s in %s; %s (%s)",
                             worst->key.run->path, 100 * share, worst->dso, naming->noun, better->dso,
                             better->key.run->path, remedy, status_of(&survey, worst));
        hidden[binary->key.group - sides->groups.items] += worst->unnamed;
    }
    return task_ok(sides->task);
}
