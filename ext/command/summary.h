// `dtprof summary`: one screen that says where the time went, and how far to trust it.
#pragma once

#include "command/request.h"

struct summary_section {
    const char *title;
    const char *sql;     // for format_sql, with the event (%Q) and the most rows (%lld)
    const char *if_none; // what to say when it has no rows
};

// Ends with an empty one.
extern const struct summary_section summary_sections[];
// The problems, the gravest kind first and one row for each kind: kind, subject, others, count, advice.
extern const char summary_problems_sql[];

// The event with the most samples, or NULL if there are none.
const char *busiest_event(sqlite3 *database);

void print_summary(const struct request *request);
