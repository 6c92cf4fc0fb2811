#include "command/database.h"

#include <libgen.h>
#include <unistd.h>

// Beside the command's folder, in a build or an installation.
const char *extension_path(void)
{
    static const char *const places[] = {"dtprof.so", "lib/dtprof.so"};
    char *command AUTO_FREE = realpath("/proc/self/exe", NULL);
    if (!command)
        fail("cannot find the extension without /proc; mount it");
    const char *top = dirname(dirname(command));
    for (size_t i = 0; i < LENGTH(places); i++) {
        const char *path = format_sql("%s/%s", top, places[i]);
        if (!access(path, F_OK))
            return path;
    }
    fail("there is no dtprof.so in %s or its lib folder; install dtprof again", top);
}

static void add_side(word_list *statements, const word_list *paths, const char *naming)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *run = i ? format_sql(", 'run=%d'", (int)i + 1) : "";
        (void)vector_push(statements,
                          format_sql("SELECT 1 WHERE dtprof_open(%Q%s%s) IS NULL", paths->items[i], naming, run));
    }
}

word_list opening_statements(const struct arguments *arguments)
{
    word_list statements = {0};
    vector_each (setting, &arguments->settings)
        (void)vector_push(&statements, format_sql("SELECT 1 WHERE dtprof_defaults(%Q)", *setting));
    add_side(&statements, &arguments->baselines, ", 'name=baseline'");
    add_side(&statements, &arguments->inputs, "");
    check_memory();
    return statements;
}

sqlite3 *database_connect(void)
{
    sqlite3 *database = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(":memory:", &database, flags, NULL) != SQLITE_OK)
        fail("out of memory");
    sqlite3_enable_load_extension(database, true);
    char *error = NULL;
    if (sqlite3_load_extension(database, extension_path(), NULL, &error) != SQLITE_OK)
        fail("cannot load the extension: %s", error);
    query_run(database, "SELECT dtprof_quiet()"); // the command prints the problems, from SQLite's log
    return database;
}
