// The files of sql/, served as tables. Each begins with a comment: what it shows, then a line for each column
// (`--   name TYPE  description`). The rest is `CREATE TEMP VIEW name AS`, a line of its own, and the query.
#pragma once

#include "sql/connection.h"

// Adds them to the connection's tables.
bool reports_describe(struct connection *connection);
// Where its query begins. It ends at the last semicolon.
const char *report_query(const struct table *report);
