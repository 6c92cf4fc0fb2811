// The user's own queries, from the command line or a file.
#pragma once

#include "command/arguments.h"

// The SQL that WHAT is or names, or NULL if it is a word. Without a WHAT, it is the standard input.
const char *user_sql_of(const char *what);
// Prints the rows of each statement. If there is only one, which makes a view, it prints the view.
void run_user_sql(const struct request *request, const char *sql);
