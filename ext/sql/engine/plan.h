// Planning. A plan travels from xBestIndex to xFilter as text, which EXPLAIN QUERY PLAN shows: the mask of columns
// used in hex, then a term for each of xFilter's arguments, then one for each column to sort by. A term is a column's
// number and one of the signs below, with a `'` if its value is a constant.
#pragma once

#include "sql/connection.h"
#include "sql/engine/schema.h"

enum term_sign {
    TERM_EQUAL = '=',
    TERM_IS = '~', // in a filter, only IS NULL: with any other value it is TERM_EQUAL
    TERM_IN = '@',
    TERM_LESS = '<',
    TERM_AT_MOST = '[',
    TERM_MORE = '>',
    TERM_AT_LEAST = ']',
    TERM_ASCENDING = '+',
    TERM_DESCENDING = '-',
};

enum { MOST_TERMS = 16 };

struct plan_term {
    int column;
    enum term_sign sign;
    bool is_constant;
};

// Whether its value may change from one xFilter to the next.
static inline bool term_is_key(struct plan_term term)
{
    return term.column && !term.is_constant && term.sign != TERM_IN;
}

struct plan {
    int serial;
    uint64_t used_columns;
    struct plan_term arguments[MOST_TERMS], order[MOST_TERMS];
    int argument_count, order_count;
    bool seeks, has_keys;
};

int plan_choose(struct connection *connection, const struct schema *schema, sqlite3_index_info *info);
void plan_parse(struct plan *plan, const struct schema *schema, int serial, const char *text);

// Whether it tests the column or sorts by it.
bool plan_has_term_on(const struct plan *plan, int column);

// As in SQLite's mask of the columns used, where the last bit stands for all the rest.
static inline uint64_t column_bit(size_t column)
{
    return 1ULL << (column < 63 ? column : 63);
}

static inline bool plan_uses(const struct plan *plan, size_t column)
{
    return plan->used_columns & column_bit(column);
}
