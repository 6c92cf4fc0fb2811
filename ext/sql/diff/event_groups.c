#include "sql/diff/event_groups.h"

#include <linux/perf_event.h>

#define NO_GROUP SIZE_MAX

// As `r1d1`, or with terms such as `umask=1`: what it counts is then told by its numbers, not by its name.
static bool is_spelled_in_numbers(const struct run_event *event)
{
    const char *name = event->plain_name;
    return strchr(event->name, '=') ||
           (name[0] == 'r' && name[1] && !name[1 + strspn(name + 1, "0123456789abcdefABCDEF")]);
}

static const char *meaning_of(struct pool *pool, const struct run_event *event)
{
    // Both clocks tick while a thread runs. Which one perf falls back on without a PMU depends on its release.
    static const char *const synonyms[][2] = {{"task-clock", "cpu-clock"},         {"cpu-cycles", "cycles"},
                                              {"branch-instructions", "branches"}, {"faults", "page-faults"},
                                              {"cs", "context-switches"},          {"migrations", "cpu-migrations"}};
    const char *name = event->plain_name;
    for (size_t i = 0; i < LENGTH(synonyms); i++)
        if (!strcmp(name, synonyms[i][0]))
            name = synonyms[i][1];
    // The plain name of `cpu/event=0xd1/u` is only its PMU's, which the header need not list.
    const char *end_of_terms = strrchr(event->name, '/');
    if (end_of_terms && (same_text(name, event->pmu) || same_text(name, "cpu")))
        return pool_intern(pool, event->name, end_of_terms - event->name);
    return pool_intern(pool, name, strlen(name));
}

static unsigned modes_named(const char *modes)
{
    if (same_text(modes, "both"))
        return IN_BOTH;
    if (same_text(modes, "user"))
        return IN_USER;
    return same_text(modes, "kernel") ? IN_KERNEL : 0;
}

static bool read_events(struct sides *sides, struct diff_run *run)
{
    RUN_QUERY(query, sides, run,
              "SELECT event, name, pmu, type, config, config1, config2, precise_ip, sample_type, modes "
              "FROM " OWN("events") " WHERE name != 'dummy' AND event IS NOT NULL");
    while (run_query_next(&query)) {
        struct run_event event = {
            .name = run_query_text(&query, 0),
            .plain_name = run_query_text(&query, 1),
            .pmu = run_query_text(&query, 2),
            .type = run_query_integer(&query, 3),
            .config = {run_query_integer(&query, 4), run_query_integer(&query, 5), run_query_integer(&query, 6)},
            .precision = run_query_integer(&query, 7),
            .sample_type = run_query_integer(&query, 8),
            .modes = modes_named(run_query_text(&query, 9)),
            .group = NO_GROUP};
        if (!event.name || !event.plain_name)
            return false;
        event.meaning = meaning_of(&sides->pool, &event);
        (void)vector_push(&run->events, event);
    }
    return task_ok(sides->task);
}

static bool has_numbers_of_its_pmu(const struct run_event *event)
{
    return event->type == PERF_TYPE_RAW || event->type >= PERF_TYPE_MAX;
}

static bool names_its_pmu(const struct run_event *event)
{
    return event->pmu && starts_with(event->name, event->pmu) && event->name[strlen(event->pmu)] == '/';
}

// The number of most PMUs changes from boot to boot.
static bool have_same_pmu(const struct run_event *a, const struct run_event *b)
{
    return a->pmu && b->pmu ? a->pmu == b->pmu : a->type == b->type;
}

static bool count_the_same(const struct run_event *a, const struct run_event *b)
{
    // cpu_core/cycles/ is not cpu_atom/cycles/.
    if (names_its_pmu(a) && names_its_pmu(b) && a->pmu != b->pmu)
        return false;
    if (has_numbers_of_its_pmu(a) && has_numbers_of_its_pmu(b) &&
        (is_spelled_in_numbers(a) || is_spelled_in_numbers(b)))
        return have_same_pmu(a, b) && !memcmp(a->config, b->config, sizeof a->config);
    return a->meaning == b->meaning;
}

// 0 if they cannot be compared, and more the more alike they are.
static int likeness(const struct run_event *a, const struct run_event *b)
{
    enum { COMPARABLE = 1, SAME_PRECISION = 2, SAME_PLAIN_NAME = 4, SAME_PMU = 8, SAME_NAME = 16, SAME_MODES = 32 };
    if (a->modes != b->modes && !(a->modes & b->modes))
        return 0;
    if (!count_the_same(a, b))
        return 0;
    return COMPARABLE + SAME_PRECISION * (a->precision == b->precision) +
           SAME_PLAIN_NAME * (a->plain_name == b->plain_name) + SAME_PMU * (a->pmu == b->pmu) +
           SAME_NAME * (a->name == b->name) + SAME_MODES * (a->modes == b->modes);
}

// The one event of a run that is most like `wanted`; NULL if there is none, or a tie.
static struct run_event *most_alike(const struct diff_run *run, const struct run_event *wanted)
{
    struct run_event *best = NULL;
    int most = 0;
    vector_each (event, &run->events) {
        int score = likeness(wanted, event);
        if (score == most)
            best = NULL;
        if (score > most) {
            best = event;
            most = score;
        }
    }
    return best;
}

static const char *label_of(const struct diff_run *run, const struct run_event *event)
{
    vector_each (other, &run->events)
        if (other != event && other->plain_name == event->plain_name)
            return event->name;
    return event->plain_name;
}

// Starts a group with an event of the first run, and gives it its match in each of the others.
static bool add_group(struct sides *sides, struct run_event *leader)
{
    const int64_t stack_fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER;
    const struct diff_run *first = sides->runs.items;
    struct event_group group = {label_of(first, leader), leader->modes};
    leader->group = sides->groups.count;
    for (const struct diff_run *run = first + 1; run <= vector_last(&sides->runs); run++) {
        struct run_event *match = most_alike(run, leader);
        if (!match || most_alike(first, match) != leader || (group.modes && !(group.modes & match->modes))) {
            group.absent = run;
            continue;
        }
        match->group = leader->group;
        group.modes &= match->modes;
        group.modes_differ |= match->modes != leader->modes;
        group.stacks_differ |= (match->sample_type & stack_fields) != (leader->sample_type & stack_fields);
    }
    if (group.absent)
        group.label = leader->name;
    sides->experiment.events += !group.absent;
    return vector_push(&sides->groups, group) && task_continues(sides->task, "matching events", -1);
}

// For an event that the first run lacks. Those of one name share a group.
static bool add_to_unmatched_group(struct sides *sides, struct run_event *event)
{
    struct event_group unmatched = {event->name, .absent = sides->runs.items};
    event->group = sides->groups.count;
    vector_each (group, &sides->groups)
        if (group->absent == unmatched.absent && group->label == unmatched.label)
            event->group = group - sides->groups.items;
    return event->group < sides->groups.count || vector_push(&sides->groups, unmatched);
}

bool event_groups_find(struct sides *sides)
{
    vector_each (run, &sides->runs)
        if (!read_events(sides, run))
            return false;
    vector_each (run, &sides->runs) {
        vector_each (event, &run->events) {
            if (event->group != NO_GROUP)
                continue;
            bool is_first_run = run == sides->runs.items;
            if (!(is_first_run ? add_group(sides, event) : add_to_unmatched_group(sides, event)))
                return false;
        }
    }
    return true;
}

const struct event_group *event_group_of(const struct sides *sides, const struct diff_run *run, const char *event)
{
    vector_each (listed, &run->events)
        if (listed->name == event)
            return &sides->groups.items[listed->group];
    return NULL;
}

bool event_group_takes_mode(const struct event_group *group, const char *mode)
{
    if (!group->modes_differ || !mode)
        return true;
    return group->modes & (ends_with(mode, "user") ? IN_USER : IN_KERNEL);
}

static void describe_event(struct text *text, const struct run_event *event)
{
    text_format(text, "%s%s", text->count ? ", " : "", event->name);
    if (event->modes == IN_USER || event->modes == IN_KERNEL)
        text_format(text, " (%s mode)", event->modes == IN_USER ? "user" : "kernel");
}

bool event_group_fail(const struct sides *sides, const struct event_group *group)
{
    LOCAL_TEXT(wanted);
    LOCAL_TEXT(offered);
    const char *path = NULL;
    vector_each (run, &sides->runs) {
        vector_each (event, &run->events) {
            if (!path && &sides->groups.items[event->group] == group) {
                path = run->path;
                describe_event(&wanted, event);
            }
        }
    }
    vector_each (event, &group->absent->events)
        describe_event(&offered, event);
    return task_fail(sides->task,
                     "no event can be compared, so record all runs with the same -e: %s has %s, but %s has %s", path,
                     text_string(&wanted), group->absent->path, offered.count ? offered.items : "no events");
}
