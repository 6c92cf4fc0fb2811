// The entry point.
#include "sql/address_function.h"
#include "sql/engine/module.h"
#include "sql/functions.h"
#include "sql/reports.h"
#include "sql/saved/profile.h"
#include "sql/saved/saving.h"
#include "sql/tables/tables.h"

enum { OLDEST_SQLITE = 3040000 };

const sqlite3_api_routines *sqlite3_api;

static bool is_loaded(sqlite3 *database)
{
    sqlite3_stmt *statement = NULL;
    bool has_function = sqlite3_prepare_v2(database, "SELECT dtprof_version()", -1, &statement, NULL) == SQLITE_OK;
    sqlite3_finalize(statement);
    sqlite3_exec(database, "", NULL, NULL, NULL); // clears the error
    return has_function;
}

static int register_all(struct connection *connection)
{
    for (const struct table *const *table = all_tables; *table; table++)
        (void)vector_push(&connection->tables, *table);
    if (!reports_describe(connection))
        return SQLITE_NOMEM;
    int code = SQLITE_OK;
    vector_each (table, &connection->tables)
        if (code == SQLITE_OK)
            code = module_register(connection, *table);
    if (code == SQLITE_OK)
        code = address_function_register(connection);
    if (code == SQLITE_OK)
        code = save_function_register(connection);
    if (code == SQLITE_OK)
        code = quiet_function_register(connection);
    return code == SQLITE_OK ? functions_register(connection) : code;
}

// The library is linked with -z nodelete: SQLite unloads it after a failure, though it keeps what was registered.
__attribute__((visibility("default"))) int sqlite3_dtprof_init(sqlite3 *database, char **error,
                                                               const sqlite3_api_routines *api)
{
    // Written once, so that connections on other threads can read it.
    const sqlite3_api_routines *unset = NULL;
    if (!__atomic_load_n(&sqlite3_api, __ATOMIC_ACQUIRE))
        __atomic_compare_exchange_n(&sqlite3_api, &unset, api, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    if (sqlite3_api != api || sqlite3_libversion_number() < OLDEST_SQLITE) {
        *error = api->mprintf(
            sqlite3_api != api ? "dtprof is in use by another copy of SQLite in this process; load a copy of the file"
                               : "dtprof needs SQLite 3.40 or later");
        return SQLITE_ERROR;
    }
    saved_profile_set_opener(saved_file_open);
    if (is_loaded(database))
        return SQLITE_OK;
    struct connection *connection = memory_zeroed(1, sizeof *connection);
    int code = SQLITE_NOMEM;
    if (connection) {
        *connection = (struct connection){.database = database, .references = 1};
        code = register_all(connection);
        connection_release(connection);
    }
    memory_clear_failure();
    return code;
}
