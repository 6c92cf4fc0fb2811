// The one virtual-table module, which serves every table and report.
#pragma once

#include "sql/connection.h"

// As NAME and as dtprof_NAME.
int module_register(struct connection *connection, const struct table *table);
