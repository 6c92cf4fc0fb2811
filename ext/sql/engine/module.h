// The one virtual-table module, which serves every table and report: what SQLite calls. See cursor.h for the rows.
#pragma once

#include "sql/connection.h"

// As NAME and as dtprof_NAME.
int module_register(struct connection *connection, const struct table *table);
