#include "command/query.h"

#include "command/terminal.h"

#include <stdarg.h>

static struct pool kept;

const char *printable(const char *text)
{
    const char *copy = pool_printable(&kept, text);
    return copy ? copy : "out of memory";
}

void add_printable_lines(struct text *out, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\t\n");
        text_add_printable(out, text, size);
        text += size;
        if (*text)
            text_append(out, text++, 1);
    }
}

static void print_error(const char *ending, const char *format, va_list arguments)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    finish_output();
    fprintf(stderr, "dtprof: %s%s\n", printable(message), ends_with(message, "?") ? "" : ending);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error("", format, arguments);
    va_end(arguments);
    exit(EXIT_FAILED);
}

void fail_as_misused(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error("; see dtprof --help", format, arguments);
    va_end(arguments);
    exit(EXIT_MISUSED);
}

void check_memory(void)
{
    if (memory_failed())
        fail("out of memory");
}

const char *format_sql(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    const char *copy = text ? pool_intern(&kept, text, strlen(text)) : NULL;
    sqlite3_free(text);
    if (!copy)
        fail("out of memory");
    return copy;
}

static sqlite3_stmt *prepare(sqlite3 *database, const char *format, va_list arguments)
{
    char *sql = sqlite3_vmprintf(format, arguments);
    if (!sql)
        fail("out of memory");
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    sqlite3_free(sql);
    if (code != SQLITE_OK)
        fail("%s", sqlite3_errmsg(database));
    return statement;
}

// Declares `statement` from the arguments that follow `format`.
#define PREPARE_FROM_ARGUMENTS(statement)                                                                              \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    sqlite3_stmt *statement = prepare(database, format, arguments);                                                    \
    va_end(arguments)

sqlite3_stmt *query(sqlite3 *database, const char *format, ...)
{
    PREPARE_FROM_ARGUMENTS(statement);
    return statement;
}

bool query_next(sqlite3_stmt *statement)
{
    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        fail("%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
    return code == SQLITE_ROW;
}

void query_close(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
    *statement = NULL;
}

void query_run(sqlite3 *database, const char *format, ...)
{
    PREPARE_FROM_ARGUMENTS(statement);
    while (query_next(statement))
        continue;
    sqlite3_finalize(statement);
}

int64_t query_integer(sqlite3 *database, const char *format, ...)
{
    PREPARE_FROM_ARGUMENTS(statement);
    int64_t value = query_next(statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return value;
}

char *query_text(sqlite3 *database, const char *format, ...)
{
    PREPARE_FROM_ARGUMENTS(statement);
    const char *value = query_next(statement) ? column_text(statement, 0) : NULL;
    char *copy = value ? memory_copy_text(value) : NULL;
    sqlite3_finalize(statement);
    check_memory();
    return copy;
}
