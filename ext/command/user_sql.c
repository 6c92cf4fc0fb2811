#include "command/user_sql.h"

#include "base/file.h"
#include "command/output.h"

#include <errno.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 30 };

static const char *read_file(const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    LOCAL_TEXT(contents);
    if (!file_read_all(path, LARGEST_FILE, &contents))
        fail_as_misused("cannot read %s: %s", path, file_error_text(errno));
    const char *sql = text_string(&contents);
    return format_sql("%s", starts_with(sql, byte_order_mark) ? sql + strlen(byte_order_mark) : sql);
}

const char *user_sql_of(const char *what)
{
    if (!what) {
        char *input AUTO_FREE = NULL;
        size_t capacity = 0;
        return getdelim(&input, &capacity, '\0', stdin) > 0 ? format_sql("%s", input) : "";
    }
    bool has_spaces = strpbrk(what, " \t\n(*;");
    if (ends_with(what, ".sql") && (!has_spaces || !access(what, F_OK)))
        return read_file(what);
    return has_spaces ? what : NULL;
}

void run_user_sql(const struct request *request, const char *sql)
{
    size_t statements = 0;
    while (*sql) {
        sqlite3_stmt *statement CLEANUP(query_close) = NULL;
        if (sqlite3_prepare_v2(request->database, sql, -1, &statement, &sql) != SQLITE_OK)
            fail("%s", sqlite3_errmsg(request->database));
        if (statement) {
            statements++;
            print_rows(request, statement, ROWS_OF_QUERY);
        }
    }
    char *view AUTO_FREE = query_text(request->database, "SELECT name FROM temp.sqlite_schema WHERE type = 'view'");
    if (statements == 1 && view) {
        LOCAL_QUERY(rows, request->database, "SELECT * FROM temp.\"%w\" LIMIT %lld", view, request->limit);
        print_rows(request, rows, ROWS_OF_REPORT);
    }
}
