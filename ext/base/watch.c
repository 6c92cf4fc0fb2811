#include "base/watch.h"

#include "base/file.h"

#include <errno.h>

static uint64_t state_of(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno;
    struct file_stamp stamp = file_stamp_from(&status);
    uint64_t rights = hash_mix(status.st_mode, (uint64_t)status.st_uid << 32 | status.st_gid);
    return hash_bytes(&stamp, sizeof stamp, rights);
}

static void add_path(struct watch *watch, struct watched_path added)
{
    if (map_get(&watch->paths, &added.key))
        return;
    added.path = arena_copy_text(&watch->arena, added.path, strlen(added.path));
    struct watched_path *watched = added.path ? map_put(&watch->paths, &added.key) : NULL;
    if (watched)
        *watched = added;
}

void watch_add(struct watch *watch, const char *path)
{
    add_path(watch, (struct watched_path){hash_text(path, 0), state_of(path), path});
}

void watch_add_all(struct watch *watch, const struct watch *other)
{
    vector_each (watched, &other->paths)
        add_path(watch, *watched);
}

bool watch_is_unchanged(const struct watch *watch)
{
    vector_each (watched, &watch->paths)
        if (state_of(watched->path) != watched->state)
            return false;
    return true;
}

void watch_free(struct watch *watch)
{
    map_free(&watch->paths);
    arena_free(&watch->arena);
    *watch = (struct watch){0};
}
