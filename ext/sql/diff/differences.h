// The rows of the diffs: it adds up each run by function, field or owner, matches the names, and has
// counts/changes.h say which changes are more than noise.
#pragma once

#include "sql/diff/sides.h"

enum diff_kind { DIFF_TOTAL, DIFF_SYMBOL, DIFF_FIELD, DIFF_OWNER, DIFF_KIND_COUNT };

const char *diff_kind_name(enum diff_kind kind);

// A row of the table `differences`. Its texts last as long as the sides.
struct difference {
    const char *kind, *event, *label, *name, *detail, *reason;
    union cell percent[SIDE_COUNT];
    int64_t period[SIDE_COUNT], change, samples[SIDE_COUNT];
    union cell change_percent, low_percent, high_percent;
    int64_t significant;
    const char *basis;
    int64_t runs[SIDE_COUNT];
};
typedef VECTOR(struct difference) difference_list;

bool differences_append(struct sides *sides, enum diff_kind kind, difference_list *list);
// A row with no figures.
struct difference difference_not_compared(enum diff_kind kind, const char *event, const char *cause);
