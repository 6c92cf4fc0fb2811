// Rows for other programs: CSV and JSON.
#pragma once

#include "command/query.h"

// With a header. Text that a spreadsheet would take for a formula gets an apostrophe before it.
void print_csv(sqlite3_stmt *statement);

// The rows of all statements make one array of objects, which finish_json ends.
void print_json(sqlite3_stmt *statement);
void finish_json(void);
