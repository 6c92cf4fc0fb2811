// How each report is laid out for a person at a terminal.
#pragma once

#include "command/request.h"

struct terminal_view {
    const char *report;
    // Prints the rows of the table `shown` for which the condition holds, which are those of one event.
    void (*print)(const struct request *request, const char *condition);
    const char *rows; // the query that fills `shown`, if it is not the report itself
};

// The columns that a terminal has room for, of a table that has dozens; or NULL.
const char *main_columns_of(const char *table);

// Never NULL: most reports are one plain table.
const struct terminal_view *terminal_view_of(const char *report);
