#include "sql/engine/filter.h"

#include <errno.h>

enum reading { READ, MATCHES_NOTHING, CANNOT_TELL, IS_NO_NUMBER };

// An INTEGER column makes SQLite read text as a number if it looks like one, as the keys of an imported CSV file do.
// sqlite3_value_numeric_type would change the caller's value, and in 3.53 crashes on a copy.
static enum reading read_digits(sqlite3_value *value, int64_t *floor, int64_t *ceiling)
{
    const char *text = (const char *)sqlite3_value_text(value);
    char *end;
    errno = 0;
    *floor = *ceiling = text ? strtoll(text, &end, 10) : 0;
    if (text && !strpbrk(text, "0123456789"))
        return IS_NO_NUMBER;
    return text && !errno && end - text == sqlite3_value_bytes(value) ? READ : CANNOT_TELL;
}

// The whole numbers nearest to a value from below and from above.
static enum reading read_number(sqlite3_value *value, int64_t *floor, int64_t *ceiling)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_TEXT)
        return read_digits(value, floor, ceiling);
    double real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : 0;
    *floor = *ceiling = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : 0;
    if (type == SQLITE_FLOAT && real >= -0x1p63 && real < 0x1p63) {
        int64_t whole = (int64_t)real;
        *floor = whole - ((double)whole > real);
        *ceiling = whole + ((double)whole < real);
        return READ;
    }
    return type == SQLITE_INTEGER ? READ : type == SQLITE_NULL ? MATCHES_NOTHING : CANNOT_TELL;
}

static enum reading read_range(struct filter *filter, sqlite3_value *value)
{
    int64_t floor, ceiling;
    enum reading reading = read_number(value, &floor, &ceiling);
    if (reading == IS_NO_NUMBER) // and so greater than any
        return filter->term.sign == TERM_LESS || filter->term.sign == TERM_AT_MOST ? CANNOT_TELL : MATCHES_NOTHING;
    if (reading != READ)
        return reading;
    filter->low = INT64_MIN;
    filter->high = INT64_MAX;
    switch (filter->term.sign) {
    case TERM_LESS: return __builtin_sub_overflow(ceiling, 1, &filter->high) ? MATCHES_NOTHING : READ;
    case TERM_MORE: return __builtin_add_overflow(floor, 1, &filter->low) ? MATCHES_NOTHING : READ;
    case TERM_AT_MOST: filter->high = floor; return READ;
    case TERM_AT_LEAST: filter->low = ceiling; return READ;
    default: filter->low = filter->high = floor; return floor == ceiling ? READ : MATCHES_NOTHING;
    }
}

static enum reading read_text(sqlite3_value *value, const char **text)
{
    int type = sqlite3_value_type(value);
    *text = type == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    return *text ? READ : type == SQLITE_NULL || type == SQLITE_BLOB ? MATCHES_NOTHING : CANNOT_TELL;
}

static enum reading read_set(struct filter *filter, sqlite3_value *list)
{
    sqlite3_value *value;
    int code = sqlite3_vtab_in_first(list, &value);
    for (; code == SQLITE_OK && value; code = sqlite3_vtab_in_next(list, &value)) {
        const char *text = NULL;
        enum reading reading = filter->type == COLUMN_TEXT ? read_text(value, &text) : read_range(filter, value);
        uint64_t key = text ? hash_text(text, 0) : (uint64_t)filter->low;
        if (reading == CANNOT_TELL || (reading == READ && !map_put(&filter->set, &key)))
            return CANNOT_TELL;
    }
    return code == SQLITE_OK || code == SQLITE_DONE ? READ : CANNOT_TELL;
}

static enum reading read_filter(struct filter *filter, sqlite3_value *value)
{
    if (filter->term.sign == TERM_IN)
        return read_set(filter, value);
    if (filter->term.sign == TERM_IS && sqlite3_value_type(value) == SQLITE_NULL)
        return READ;
    if (filter->term.sign == TERM_IS)
        filter->term.sign = TERM_EQUAL;
    return filter->type == COLUMN_TEXT ? read_text(value, &filter->text) : read_range(filter, value);
}

void filter_list_clear(struct filter_list *list)
{
    while (list->count)
        map_free(&list->filters[--list->count].set);
    list->rejects_all = false;
    arena_free(&list->texts);
}

bool filter_list_read(struct filter_list *list, const struct plan *plan, const struct schema *schema,
                      sqlite3_value **arguments, bool constants_only)
{
    filter_list_clear(list);
    for (int i = 0; i < plan->argument_count; i++) {
        struct plan_term term = plan->arguments[i];
        if (!term.column || (constants_only && !term.is_constant))
            continue;
        struct filter filter = {.term = term, .type = schema->columns.items[term.column].type};
        enum reading reading = read_filter(&filter, arguments[i]);
        list->rejects_all |= reading == MATCHES_NOTHING;
        if (reading != READ) {
            map_free(&filter.set);
            continue;
        }
        if (filter.text && !(filter.text = arena_copy_text(&list->texts, filter.text, strlen(filter.text))))
            return false;
        // Members are tested first, so that a costly column is worked out for fewer rows.
        const struct bound_column *column = &schema->columns.items[term.column];
        int at = list->count++;
        for (; at && !column->get && !column->locate; at--)
            list->filters[at] = list->filters[at - 1];
        list->filters[at] = filter;
    }
    return !memory_failed();
}

bool scan_next_passing(struct scan *scan)
{
    const struct filter_list *list = scan->filters;
    bool (*next)(struct scan *) = scan->schema->table->next ? scan->schema->table->next : scan_next_listed;
    for (unsigned rejected = 0; !list->rejects_all && next(scan);) {
        const struct filter *filter = list->filters, *end = filter + list->count;
        while (filter < end &&
               filter_passes(filter, column_read(&scan->schema->columns.items[filter->term.column], scan)))
            filter++;
        if (filter == end)
            return true;
        if (++rejected % 1024 == 0 && !task_continues(scan->task, "filtering rows", -1))
            break;
    }
    return false;
}

#define each_filter_on(filter, scan, wanted)                                                                           \
    for (const struct filter *(filter) = (scan)->filters->filters;                                                     \
         (filter) < (scan)->filters->filters + (scan)->filters->count; (filter)++)                                     \
        if (!strcmp((scan)->schema->columns.items[(filter)->term.column].name, wanted))

bool scan_range(const struct scan *scan, const char *column, int64_t *low, int64_t *high)
{
    *low = INT64_MIN;
    *high = INT64_MAX;
    each_filter_on (filter, scan, column) {
        if (filter_is_range(filter)) {
            *low = filter->low > *low ? filter->low : *low;
            *high = filter->high < *high ? filter->high : *high;
        }
    }
    return *low != INT64_MIN || *high != INT64_MAX;
}

int64_t scan_wanted_integer(const struct scan *scan, const char *column)
{
    int64_t low, high;
    return scan_range(scan, column, &low, &high) && low >= high ? low : UNKNOWN;
}

const char *scan_wanted_text(const struct scan *scan, const char *column)
{
    each_filter_on (filter, scan, column) {
        if (filter->text)
            return filter->text;
    }
    return NULL;
}

bool scan_allows(const struct scan *scan, const char *column, union cell value)
{
    each_filter_on (filter, scan, column) {
        if (filter->term.sign != TERM_IS && !filter_passes(filter, value))
            return false;
    }
    return true;
}

bool scan_reads_all(const struct scan *scan, const char *column)
{
    return scan->plan->order_count && !scan->filters->count && plan_uses(scan->plan, schema_find(scan->schema, column));
}
