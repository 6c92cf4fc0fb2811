#include "base/late_library.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool find_functions(struct late_library *library, void *handle)
{
    for (size_t i = 0; library->function_names[i]; i++) {
        void *function = dlsym(handle, library->function_names[i]);
        if (!function)
            return false;
        memcpy((void **)library->functions + i, &function, sizeof function);
    }
    return true;
}

static bool load(struct late_library *library)
{
    void *handle = dlopen(library->soname, RTLD_NOW);
    if (handle && find_functions(library, handle))
        return true;
    memory_note_unreadable(dlerror(), "this query needs that library, so install it if it is missing");
    if (handle)
        dlclose(handle);
    return false;
}

bool late_library_load(struct late_library *library)
{
    if (__atomic_load_n(&library->is_loaded, __ATOMIC_ACQUIRE))
        return true;
    pthread_mutex_lock(&lock);
    bool is_loaded = library->is_loaded;
    if (!is_loaded && load(library)) {
        is_loaded = true;
        __atomic_store_n(&library->is_loaded, true, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&lock);
    return is_loaded;
}
