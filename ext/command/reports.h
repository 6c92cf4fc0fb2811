// Showing a report or a table by its name.
#pragma once

#include "command/request.h"

// The report or table that a word stands for. Without one, the command ends with a suggestion.
const char *find_report(sqlite3 *database, const char *word);
void show_report(const struct request *request, const char *report);
// For rows that are sorted by their column `event`, as a report's are.
void show_query_as_report(const struct request *request, const char *sql);
