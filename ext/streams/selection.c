#include "streams/selection.h"

#include <ctype.h>

enum { BILLION = 1000000000 };

typedef VECTOR(struct interval) interval_list;

const char *selection_key_name(enum selection_key key)
{
    static const char *const names[SELECTION_KEYS] = {"time", "pid", "tid", "comm", "cpu", "event"};
    return names[key];
}

// Each take_ function moves `*at` past what it reads, and returns false if something else is there.
static bool take_character(const char **at, char wanted)
{
    if (**at != wanted)
        return false;
    ++*at;
    return true;
}

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

static bool is_at_digit(const char *at)
{
    return isdigit((unsigned char)*at);
}

static bool take_whole_number(const char **at, uint64_t most, uint64_t *number)
{
    if (!is_at_digit(*at))
        return false;
    char *end;
    *number = strtoull(*at, &end, 10);
    *at = end;
    return *number <= most;
}

// A double would lose the nanoseconds of a machine that has been up for some months.
static bool take_billionths(const char **at, uint64_t *billionths)
{
    uint64_t whole = 0;
    bool starts_with_point = **at == '.' && is_at_digit(*at + 1);
    if (!starts_with_point && !take_whole_number(at, INT64_MAX / BILLION - 1, &whole))
        return false;
    *billionths = whole * BILLION;
    if (!take_character(at, '.'))
        return true;
    for (uint64_t unit = BILLION / 10; is_at_digit(*at); unit /= 10) {
        if (!unit)
            return false;
        *billionths += unit * (**at - '0');
        ++*at;
    }
    return true;
}

// `7` or `4-7`
static bool take_ids(const char **at, struct interval *ids)
{
    if (!take_whole_number(at, INT32_MAX, &ids->first))
        return false;
    ids->last = ids->first;
    return !take_character(at, '-') || take_whole_number(at, INT32_MAX, &ids->last);
}

// `FROM,TO`, where each end is empty, or else `sign` and a number of seconds.
static bool take_window(const char **at, const char *sign, struct interval *window)
{
    uint64_t *ends[] = {&window->first, &window->last};
    *window = (struct interval){0, INT64_MAX};
    for (size_t i = 0; i < LENGTH(ends); i++) {
        if (i && !take_character(at, ','))
            return false;
        if (!**at || **at == ',' || **at == ' ')
            continue;
        if (!starts_with(*at, sign))
            return false;
        *at += strlen(sign);
        if (!take_billionths(at, ends[i]))
            return false;
    }
    return true;
}

static bool take_clock_window(const char **at, struct interval *window)
{
    if (!take_window(at, "", window))
        return false;
    // As in perf, an end of 0 is no end.
    if (!window->last)
        window->last = INT64_MAX;
    return true;
}

static bool take_relative_window(const char **at, struct interval *window)
{
    return take_window(at, "+", window);
}

static bool take_percent(const char **at, uint64_t *share)
{
    return take_billionths(at, share) && take_character(at, '%') && *share <= WHOLE_SHARE;
}

// `20%-30%`, `10%/3` for the third tenth, or `10%` for the first.
static bool take_share(const char **at, struct interval *window)
{
    uint64_t share, ordinal = 1;
    if (!take_percent(at, &share))
        return false;
    if (take_character(at, '-')) {
        window->first = share;
        return take_percent(at, &window->last);
    }
    if (!share || (take_character(at, '/') && !take_whole_number(at, WHOLE_SHARE / share, &ordinal)))
        return false;
    *window = (struct interval){share * (ordinal - 1), share * ordinal};
    return true;
}

// How a list of intervals is written.
struct list_form {
    bool (*take)(const char **at, struct interval *interval);
    bool has_commas; // between its items; spaces always do
    const char *advice;
};

static const char time_advice[] =
    "give FROM,TO in seconds on the recording's clock (8123.5,8125), or since its first sample (+1.5,+3), or a share "
    "of it (20%-30%); FROM or TO may be empty, and FROM comes first";
static const struct list_form id_list = {take_ids, true, "give whole numbers or ranges, such as 1,4-7"};
static const struct list_form time_lists[] = {
    [TIME_ON_CLOCK] = {take_clock_window, false, time_advice},
    [TIME_SINCE_START] = {take_relative_window, false, time_advice},
    [TIME_AS_SHARE] = {take_share, true, time_advice},
};

static bool take_list(const char *at, const struct list_form *form, interval_list *list)
{
    for (;;) {
        struct interval interval;
        skip_spaces(&at);
        if (!form->take(&at, &interval) || interval.first > interval.last || !vector_push(list, interval))
            return false;
        const char *item_end = at;
        skip_spaces(&at);
        if (!*at)
            return true;
        if (form->has_commas)
            take_character(&at, ',');
        if (at == item_end)
            return false;
    }
}

static void join_overlapping(interval_list *list)
{
    size_t kept = 0;
    vector_each (interval, list) {
        if (!kept || interval->first > list->items[kept - 1].last)
            list->items[kept++] = *interval;
        else if (interval->last > list->items[kept - 1].last)
            list->items[kept - 1].last = interval->last;
    }
    list->count = kept;
}

static bool read_intervals(const char *value, const struct list_form *form, struct intervals *intervals,
                           struct arena *arena)
{
    interval_list list AUTO_FREE = {0};
    if (!take_list(value, form, &list) || !vector_sort_by(&list, first))
        return false;
    join_overlapping(&list);
    *intervals = (struct intervals){arena_copy(arena, list.items, list.count * sizeof *list.items), list.count};
    return intervals->items;
}

static enum time_scale scale_of(const char *value)
{
    if (strchr(value, '%'))
        return TIME_AS_SHARE;
    return strchr(value, '+') ? TIME_SINCE_START : TIME_ON_CLOCK;
}

static bool describe(struct selection *selection, struct arena *arena)
{
    LOCAL_TEXT(description);
    for (enum selection_key key = 0; key < SELECTION_KEYS; key++) {
        const char *value = selection->values[key];
        if (!value)
            continue;
        text_format(&description, "%s%s=", description.count ? " " : "", selection_key_name(key));
        text_add_printable(&description, value, strlen(value));
    }
    selection->description = arena_copy_text(arena, text_string(&description), description.count);
    return selection->description;
}

bool selection_set(struct selection *selection, enum selection_key key, const char *value, struct arena *arena,
                   struct task *task)
{
    struct intervals *const lists[SELECTION_KEYS] = {[SELECT_TIME] = &selection->times,
                                                     [SELECT_PID] = &selection->pids,
                                                     [SELECT_TID] = &selection->tids,
                                                     [SELECT_CPU] = &selection->cpus};
    const struct list_form *form = &id_list;
    if (key == SELECT_TIME) {
        selection->time_scale = scale_of(value);
        form = &time_lists[selection->time_scale];
    }
    if (lists[key] && !read_intervals(value, form, lists[key], arena))
        return task_fail(task, "bad option %s=%.200s: %s", selection_key_name(key), value, form->advice);
    selection->is_set = true;
    selection->values[key] = arena_copy_text(arena, value, strlen(value));
    return selection->values[key] && describe(selection, arena);
}
