#include "symbols/binary_cache.h"

#include "dataflow/analysis.h"

enum { MOST_UNUSED_BINARIES = 64 };

static uint64_t key_of(const struct binary *binary)
{
    const struct image *image = binary->image;
    uint64_t contents = image->has_code | image->has_symtab << 1 | !binary->debug_image << 2 |
                        !binary->shared_debug_image << 3 | (binary->debug_image && binary->debug_image->has_dwarf) << 4;
    return image->build_id.size ? hash_bytes(image->build_id.bytes, sizeof image->build_id.bytes, contents)
                                : hash_bytes(&image->stamp, sizeof image->stamp, contents);
}

static bool image_is_current(const struct image *image)
{
    return !image || !image->stamp.size || file_stamp_matches(&image->stamp, image->path);
}

bool cached_binary_is_current(const struct cached_binary *cached)
{
    const struct binary *binary = cached->binary;
    return image_is_current(binary->image) && image_is_current(binary->shared_debug_image) &&
           (binary->debug_image == binary->image || image_is_current(binary->debug_image));
}

void cached_binary_release(struct cached_binary *cached)
{
    if (!cached || --cached->references)
        return;
    if (cached->analysis)
        analysis_free(cached->analysis);
    binary_free(cached->binary);
    free(cached);
}

struct analysis *cached_binary_analysis(struct cached_binary *cached)
{
    if (!cached->analysis)
        cached->analysis = analysis_create(cached->binary);
    return cached->analysis;
}

// Removes the binary with `key`, which it returns, and the oldest unused ones past the limit.
static struct cached_binary *take_out(struct binary_cache *cache, uint64_t key)
{
    size_t unused = 0, kept = 0;
    vector_each (cached, &cache->binaries)
        unused += (*cached)->references == 1;
    struct cached_binary *found = NULL;
    vector_each (item, &cache->binaries) {
        struct cached_binary *cached = *item;
        if (cached->key == key) {
            found = cached;
        } else if (cached->references == 1 && unused > MOST_UNUSED_BINARIES) {
            unused--;
            cached_binary_release(cached);
        } else {
            cache->binaries.items[kept++] = cached;
        }
    }
    cache->binaries.count = kept;
    return found;
}

struct cached_binary *binary_cache_share(struct binary_cache *cache, struct binary *binary)
{
    uint64_t key = key_of(binary);
    struct cached_binary *cached = take_out(cache, key);
    if (cached && cached_binary_is_current(cached)) {
        binary_free(binary);
    } else {
        cached_binary_release(cached);
        if (!(cached = memory_zeroed(1, sizeof *cached))) {
            binary_free(binary);
            return NULL;
        }
        *cached = (struct cached_binary){binary, NULL, key, 1};
    }
    cached->references += vector_push(&cache->binaries, cached);
    return cached;
}

void binary_cache_clear(struct binary_cache *cache)
{
    vector_each (cached, &cache->binaries)
        cached_binary_release(*cached);
    vector_free(&cache->binaries);
}
