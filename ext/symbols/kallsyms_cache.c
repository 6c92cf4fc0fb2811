#include "symbols/kallsyms_cache.h"

#include "base/file.h"

#include <errno.h>

enum { LARGEST_KALLSYMS = 1 << 28, LARGEST_MODULE_LIST = 1 << 20, MOST_KEPT = 4 };

struct kallsyms *kallsyms_hold(struct kallsyms *kallsyms)
{
    if (kallsyms)
        __atomic_add_fetch(&kallsyms->references, 1, __ATOMIC_RELAXED);
    return kallsyms;
}

void kallsyms_release(struct kallsyms *kallsyms)
{
    if (!kallsyms || __atomic_sub_fetch(&kallsyms->references, 1, __ATOMIC_ACQ_REL))
        return;
    symbol_list_free(&kallsyms->list);
    free(kallsyms);
}

void kallsyms_cache_clear(struct kallsyms_cache *cache)
{
    vector_each (kallsyms, &cache->lists)
        kallsyms_release(*kallsyms);
    vector_free(&cache->lists);
}

static struct kallsyms *take_out(struct kallsyms_cache *cache, size_t index)
{
    struct kallsyms *kallsyms = cache->lists.items[index];
    cache->lists.count--;
    for (; index < cache->lists.count; index++)
        cache->lists.items[index] = cache->lists.items[index + 1];
    return kallsyms;
}

static struct kallsyms *find(struct kallsyms_cache *cache, uint64_t key)
{
    struct kallsyms *found = NULL;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; !found && i < cache->lists.count; i++)
        if (cache->lists.items[i]->key == key)
            found = take_out(cache, i);
    if (found)
        cache->lists.items[cache->lists.count++] = kallsyms_hold(found);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void keep(struct kallsyms_cache *cache, struct kallsyms *kallsyms)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->lists.count == MOST_KEPT)
        kallsyms_release(take_out(cache, 0));
    if (vector_push(&cache->lists, kallsyms))
        kallsyms_hold(kallsyms);
    pthread_mutex_unlock(&cache->lock);
}

// Takes over `contents`.
static struct kallsyms *parse(struct kallsyms_cache *cache, uint64_t key, struct text *contents, const char **failure)
{
    struct kallsyms *kallsyms = memory_zeroed(1, sizeof *kallsyms);
    *failure = file_error_text(ENOMEM);
    if (!kallsyms)
        return NULL;
    *kallsyms = (struct kallsyms){.list.contents = *contents, .key = key, .references = 1};
    *contents = (struct text){0};
    *failure = kallsyms_parse(&kallsyms->list);
    if (*failure) {
        kallsyms_release(kallsyms);
        return NULL;
    }
    if (!memory_failed())
        keep(cache, kallsyms);
    return kallsyms;
}

// The running kernel's list has no stamp, and changes as modules come and go. Each has a line of
// "name size users dependencies state address", of which the users change all the time.
static uint64_t hash_loaded_modules(void)
{
    LOCAL_TEXT(modules);
    file_read_all("/proc/modules", LARGEST_MODULE_LIST, &modules);
    uint64_t hash = 0;
    for (const char *word = text_string(&modules); *word;) {
        size_t size = strcspn(word, " \n");
        if (strspn(word, "0123456789") < size)
            hash = hash_bytes(word, size, hash);
        word += size + strspn(word + size, " \n");
    }
    return hash;
}

struct kallsyms *kallsyms_from_file(struct kallsyms_cache *cache, const char *path, const char **failure)
{
    struct stat status = {0};
    stat(path, &status);
    uint64_t key = hash_text(path, 0);
    if (starts_with(path, "/proc/")) {
        key = hash_mix(key, hash_loaded_modules());
    } else {
        // `cp -p` can give another boot's list the same size and time, but not the same time of change.
        struct file_stamp stamp = file_stamp_from(&status);
        key = hash_bytes(&status.st_ctim, sizeof status.st_ctim, hash_bytes(&stamp, sizeof stamp, key));
    }
    struct kallsyms *kallsyms = find(cache, key);
    *failure = NULL;
    if (kallsyms)
        return kallsyms;
    LOCAL_TEXT(contents);
    if (file_read_all(path, LARGEST_KALLSYMS, &contents))
        return parse(cache, key, &contents, failure);
    *failure = file_error_text(errno);
    return NULL;
}

struct kallsyms *kallsyms_from_bytes(struct kallsyms_cache *cache, struct bytes contents, const char **failure)
{
    uint64_t key = hash_bytes(contents.data, contents.size, 0);
    struct kallsyms *kallsyms = find(cache, key);
    *failure = NULL;
    if (kallsyms)
        return kallsyms;
    LOCAL_TEXT(copy);
    text_append(&copy, (const char *)contents.data, contents.size);
    return parse(cache, key, &copy, failure);
}
