// Finding what the user means by a name, as in `dtprof layout dictEntry`.
#pragma once

#include "command/request.h"

// The names in the first column of `candidates` that `wanted` stands for: the exact one, or else those that differ only
// by `struct`, namespaces, template arguments or a clone's suffix. `*` matches any text.
word_list match_names(sqlite3_stmt *candidates, const char *wanted);
// The same, but if there are none, the command ends with the nearest as a suggestion. `missing` says what was looked
// for, such as "no sampled function".
word_list find_names(sqlite3_stmt *candidates, const char *wanted, const char *missing);

// `; did you mean a or b?`, or "" if none of the candidates is near.
const char *suggest_names(sqlite3_stmt *candidates, const char *wanted);

// `'a', 'b'`, for IN.
const char *quote_names(const word_list *names);
