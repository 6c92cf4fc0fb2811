#include "binary/debuginfod.h"

#include "base/file.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

// The library is loaded on request: with curl and TLS behind it, it takes longer to load than most reports to run.
#define LIBRARY_FUNCTION(library, name) ((__typeof__(&(name)))dlsym(library, #name))

// The callback is given only the client, and asking the client for its data needs the library's handle.
static _Thread_local struct task *downloading_task;

static int should_stop(debuginfod_client *client, long done, long total)
{
    (void)client;
    return !task_continues(downloading_task, "downloading", total > 0 ? (double)done / (double)total : -1);
}

char *debuginfod_download(const struct build_id *id, bool is_debug_file, const char **reason, struct task *task)
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
    *reason = "libdebuginfod is not installed";
    if (!library)
        return NULL;
    debuginfod_client *client = LIBRARY_FUNCTION(library, debuginfod_begin)();
    char *path = NULL;
    if (client) {
        downloading_task = task;
        LIBRARY_FUNCTION(library, debuginfod_set_progressfn)(client, should_stop);
        int descriptor AUTO_CLOSE = (is_debug_file ? LIBRARY_FUNCTION(library, debuginfod_find_debuginfo)
                                                   : LIBRARY_FUNCTION(library, debuginfod_find_executable))(
            client, id->bytes, (int)id->size, &path);
        *reason =
            getenv(DEBUGINFOD_URLS_ENV_VAR) ? file_error_text(-descriptor) : DEBUGINFOD_URLS_ENV_VAR " is not set";
        LIBRARY_FUNCTION(library, debuginfod_end)(client);
    }
    dlclose(library);
    return path;
}
