// The WHERE terms of one xFilter call, as tests of single columns.
#pragma once

#include "sql/engine/plan.h"

struct filter {
    struct plan_term term;
    enum column_type type;
    int64_t low, high; // of an integer
    const char *text;
    MAP(struct { uint64_t key; }) set; // for IN: the numbers, or the hashes of the texts
};

struct filter_list {
    struct filter filters[MOST_TERMS];
    int count;
    bool rejects_all;
    struct arena texts;
};

// A term whose value is of another type than its column may be left out, since SQLite's rules for that are subtle.
bool filter_list_read(struct filter_list *list, const struct plan *plan, const struct schema *schema,
                      sqlite3_value **arguments, bool constants_only);
void filter_list_clear(struct filter_list *list);

// Whether `low` and `high` are set.
static inline bool filter_is_range(const struct filter *filter)
{
    return filter->type == COLUMN_INTEGER && filter->term.sign != TERM_IN && filter->term.sign != TERM_IS;
}

ALWAYS_INLINE bool filter_passes(const struct filter *filter, union cell cell)
{
    bool is_null = cell_is_null(cell, filter->type);
    if (is_null || filter->term.sign == TERM_IS)
        return is_null && filter->term.sign == TERM_IS;
    if (filter->term.sign == TERM_IN) {
        uint64_t key = filter->type == COLUMN_TEXT ? hash_text(cell.text, 0) : (uint64_t)cell.integer;
        return map_get(&filter->set, &key);
    }
    return filter->type == COLUMN_TEXT ? !strcmp(cell.text, filter->text)
                                       : cell.integer >= filter->low && cell.integer <= filter->high;
}

// Steps an open scan to the next row that passes its filters.
bool scan_next_passing(struct scan *scan);
