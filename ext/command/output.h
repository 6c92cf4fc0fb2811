// Printing a statement's rows in the format that was asked for.
#pragma once

#include "command/request.h"

enum rows_origin {
    ROWS_OF_QUERY,     // the user chose the columns, so all are shown
    ROWS_OF_REPORT,    // on a terminal, only the columns that are useful and fit
    ROWS_OF_SELECTION, // the same, for some of a table's columns
    ROWS_OF_SECTION,   // the same, within a larger view, which has said what the rows share
};

// Returns how many rows it printed as text.
size_t print_rows(const struct request *request, sqlite3_stmt *statement, enum rows_origin origin);
// Prints a line that is wrapped on a terminal.
void print_paragraph(const char *text);
