// Where output goes: the terminal's size, the pager, and warnings.
#pragma once

#include "command/query.h"

// In characters; 0 if stdout is no terminal.
size_t terminal_width(void);
// In lines; 0 if it is not known.
size_t terminal_height(void);

// Prints the problems that queries meet on stderr. Call it before any other use of SQLite.
void report_problems_when_met(void);
// For a view that lists the problems itself.
void stop_reporting_problems(void);

// From now on, output that is taller than the terminal goes through the user's pager.
void page_output(void);
// Waits for the pager, and fails if the output could not be written.
void finish_output(void);
