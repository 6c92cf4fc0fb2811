// Rows for other programs: CSV and JSON.
#pragma once

#include "command/query.h"

// With a header. Text that a spreadsheet would take for a formula gets an apostrophe before it.
void print_csv(sqlite3_stmt *statement);

// Line breaks and tabs are escaped as JSON has them. Other control characters, and bytes that are not UTF-8, become
// the text \xNN.
void add_json_string(struct text *out, const char *text, const char *also_escaped);

// The rows of all statements make one array of objects, which finish_json ends.
void print_json(sqlite3_stmt *statement);
void finish_json(void);
