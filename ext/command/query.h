// Running SQL in the command. Unlike the extension, the command is a process of its own, so an error ends it.
#pragma once

#include "base/text.h"

#include <sqlite3.h>
#include <stdio.h>

enum exit_status { EXIT_OK, EXIT_FAILED, EXIT_MISUSED, EXIT_SLOWER };

// Prints `dtprof: MESSAGE` on stderr, and exits.
__attribute__((noreturn)) void fail(const char *format, ...) PRINTF_LIKE(1);
__attribute__((noreturn)) void fail_as_misused(const char *format, ...) PRINTF_LIKE(1);
// Ends the command if an allocation in ext/base has failed.
void check_memory(void);

// These two give text that lasts until the command ends.
// `format` is sqlite3_mprintf's, here and below: %Q quotes a text, and "%w" a name.
const char *format_sql(const char *format, ...);
const char *printable(const char *text);
// As text_add_printable, but it keeps line breaks and tabs.
void add_printable_lines(struct text *out, const char *text);

sqlite3_stmt *query(sqlite3 *database, const char *format, ...);
// False after the last row.
bool query_next(sqlite3_stmt *statement);
void query_close(sqlite3_stmt **statement);
#define LOCAL_QUERY(name, ...) sqlite3_stmt *name CLEANUP(query_close) = query(__VA_ARGS__)

// Runs a statement for its effect.
void query_run(sqlite3 *database, const char *format, ...);
// The first value of the first row: 0 or NULL if there is none. The caller frees the text.
int64_t query_integer(sqlite3 *database, const char *format, ...);
char *query_text(sqlite3 *database, const char *format, ...);

// NULL for SQL's NULL.
static inline const char *column_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}
