// What the wheel's Python package gives SQLite to load, in place of dtprof.so beside it.
//
// SQLite makes the symbols of an extension, and of every library that it needs, global. A module that Python imports
// later would then call the wheel's zstd or elfutils in place of its own. This file loads them privately.
#include <dlfcn.h>
#include <sqlite3ext.h>

typedef int entry_point(sqlite3 *database, char **error, const sqlite3_api_routines *api);

__attribute__((visibility("default"))) int sqlite3_extension_init(sqlite3 *database, char **error,
                                                                  const sqlite3_api_routines *api)
{
    void *extension = dlopen("$ORIGIN/dtprof.so", RTLD_NOW | RTLD_LOCAL);
    entry_point *start = extension ? (entry_point *)dlsym(extension, "sqlite3_dtprof_init") : 0;
    if (start)
        return start(database, error, api);
    *error = api->mprintf("%s; install the dtprof package again", dlerror());
    return SQLITE_ERROR;
}
