// `dtprof report -s KEYS`: perf's sort keys as a GROUP BY.
#pragma once

#include "command/request.h"

// The query for a list such as `comm,dso,sym`. A key is one of perf's, or any column of `samples`.
const char *query_for_sort_keys(sqlite3 *database, const char *keys);
