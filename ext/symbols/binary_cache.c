#include "symbols/binary_cache.h"

#include "binary/patches.h"
#include "binary/split_units.h"
#include "dataflow/lineage.h"
#include "symbols/kernel_parts.h"

#include <sys/resource.h>
#include <unistd.h>

enum { LEAST_SIZE = 256 << 10, ANALYSIS_GROWTH = 2 };

// Files with one build id may differ in what they hold, and in where they hold it: patchelf moves segments.
static uint64_t key_of(const struct binary *binary)
{
    const struct image *image = binary->image, *debug = binary->debug_image;
    const bool contents[] = {image->has_code,
                             image->has_symtab,
                             binary->btf.size,
                             binary->has_booted,
                             binary->boot_facts.has_moved,
                             binary->boot_facts.has_one_cpu,
                             debug,
                             debug && debug->has_dwarf,
                             debug && debug->has_symtab,
                             binary->shared_debug_image,
                             image_find_section(image, ".gnu_debugdata", NULL)};
    uint64_t key = hash_bytes(contents, sizeof contents, split_units_hash(binary->split_units));
    vector_each (segment, &image->segments)
        key = hash_mix(hash_mix(key, segment->address), segment->offset);
    if (debug)
        key = hash_mix(key, debug->bytes.size);
    if (image->build_id.size)
        return hash_bytes(image->build_id.bytes, sizeof image->build_id.bytes, key);
    return hash_bytes(&image->stamp, sizeof image->stamp, key);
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

bool cached_binary_has_same_split_files(const struct cached_binary *cached)
{
    const struct split_units *units = cached->binary->split_units;
    return !units || watch_is_unchanged(&units->tried);
}

void cached_binary_release(struct cached_binary *cached)
{
    if (!cached || --cached->references)
        return;
    for (unsigned reader = MOST_READERS; reader--;)
        analysis_free(cached->analyses[reader]);
    map_free(&cached->bindings);
    binary_free(cached->binary);
    kernel_parts_free(cached->parts);
    kallsyms_release(cached->kallsyms);
    cached_binary_release(cached->base);
    free(cached);
}

static bool is_whole(const struct cached_binary *cached)
{
    return __atomic_load_n(&cached->is_whole, __ATOMIC_ACQUIRE);
}

static struct bytes btf_of_kernel(const struct cached_binary *kernel)
{
    return kernel->owner && !is_whole(kernel) ? kernel_parts_btf(kernel->owner) : kernel->binary->btf;
}

static void make_whole(struct cached_binary *cached)
{
    struct binary *binary = cached->binary;
    const struct cached_binary *base = cached->base;
    if (cached->owner)
        kernel_parts_assemble(cached->owner);
    else if (binary->has_booted)
        binary_patch(binary, NULL);
    binary_finish_patching(binary);
    if (base && binary->btf.size && !binary->base_btf.size)
        binary->base_btf = btf_of_kernel(base);
}

struct binary *cached_binary_whole(struct cached_binary *cached)
{
    if (is_whole(cached))
        return cached->binary;
    pthread_mutex_lock(&cached->lock);
    if (!cached->is_whole)
        make_whole(cached);
    __atomic_store_n(&cached->is_whole, true, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&cached->lock);
    return cached->binary;
}

uint64_t cached_binary_stretch_key(struct cached_binary *cached, uint64_t address)
{
    enum { UNNAMED_STRETCH = 64 << 10 };
    const struct symbol *symbol = symbol_table_at(binary_symbols(cached->binary), address);
    return symbol ? symbol->address : address - address % UNNAMED_STRETCH;
}

void cached_binary_bind(struct cached_binary *cached, uint64_t key, unsigned reader)
{
    struct reader_binding *binding = map_put(&cached->bindings, &key);
    if (binding)
        binding->reader = reader;
    if (cached->reader_count <= reader)
        cached->reader_count = reader + 1;
}

unsigned cached_binary_reader_at(struct cached_binary *cached, uint64_t address)
{
    if (cached->reader_count < 2)
        return 0;
    uint64_t key = cached_binary_stretch_key(cached, address);
    const struct reader_binding *binding = map_get(&cached->bindings, &key);
    return binding ? binding->reader : 0;
}

struct analysis *cached_binary_analysis(struct cached_binary *cached)
{
    if (!cached->analyses[0])
        cached->analyses[0] = analysis_create(cached_binary_whole(cached));
    return cached->analyses[0];
}

struct analysis *cached_binary_analysis_of(struct cached_binary *cached, unsigned reader)
{
    if (!reader)
        return cached_binary_analysis(cached);
    if (!cached->analyses[reader] && cached->analyses[0])
        cached->analyses[reader] = analysis_create_beside(cached->analyses[0], reader);
    return cached->analyses[reader];
}

struct analysis *cached_binary_analysis_at(struct cached_binary *cached, uint64_t address)
{
    return cached_binary_analysis_of(cached, cached_binary_reader_at(cached, address));
}

void cached_binary_keep_lineages(struct cached_binary *cached)
{
    cached_binary_analysis(cached);
    for (unsigned reader = 0; reader < MOST_READERS; reader++)
        if (cached->analyses[reader])
            analysis_keep_lineages(cached->analyses[reader]);
}

// 0 if a recording uses it.
static uint64_t unused_size(const struct cached_binary *cached)
{
    if (cached->references > 1)
        return 0;
    return LEAST_SIZE + kernel_parts_memory_size(cached->parts) +
           binary_memory_size(cached->binary) * (cached->analyses[0] ? ANALYSIS_GROWTH : 1);
}

// A fleet's recordings come in no order, so the cache must hold every build that is in service.
static uint64_t most_unused_size(void)
{
    enum { SHARE_OF_MEMORY = 8 };
    const uint64_t least = 128ULL << 20, most = 1ULL << 30;
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
    struct rlimit limit;
    if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur < memory)
        memory = limit.rlim_cur;
    uint64_t size = memory / SHARE_OF_MEMORY;
    if (size < least)
        return least;
    return size < most ? size : most;
}

struct unused_binary {
    uint64_t last_use, size;
    struct cached_binary *cached;
};

static void remove_emptied_entries(struct binary_cache *cache)
{
    pointer_map kept = {0};
    vector_each (entry, &cache->binaries)
        if (entry->value && !pointer_map_set(&kept, entry->key, entry->value))
            cached_binary_release(entry->value);
    map_free(&cache->binaries);
    cache->binaries = kept;
}

// The largest is spared: it may be the kernel, which the next recording needs too and is the slowest to read again.
void binary_cache_trim(struct binary_cache *cache)
{
    LOCAL_VECTOR(struct unused_binary, unused);
    struct unused_binary largest = {0};
    uint64_t total = 0;
    vector_each (entry, &cache->binaries) {
        struct cached_binary *cached = entry->value;
        struct unused_binary item = {cached->last_use, unused_size(cached), cached};
        if (item.size && vector_push(&unused, item))
            total += item.size;
        if (item.size > largest.size)
            largest = item;
    }
    const uint64_t limit = most_unused_size() + largest.size;
    if (total <= limit || !vector_sort_by(&unused, last_use))
        return;
    vector_each (item, &unused) {
        if (total <= limit || item->cached == largest.cached)
            continue;
        total -= item->size;
        map_get(&cache->binaries, &item->cached->key)->value = NULL;
        cached_binary_release(item->cached);
    }
    remove_emptied_entries(cache);
}

struct cached_binary *cached_binary_create(struct binary *binary)
{
    struct cached_binary *cached = memory_zeroed(1, sizeof *cached);
    if (cached)
        *cached = (struct cached_binary){binary, .references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    else
        binary_free(binary);
    return cached;
}

// False if it has yet to be put together, which only the recording that found its parts can do.
static bool needs_no_owner(const struct cached_binary *cached)
{
    return is_whole(cached) || (!cached->owner && (!cached->base || needs_no_owner(cached->base)));
}

struct cached_binary *binary_cache_share(struct binary_cache *cache, struct cached_binary *fresh)
{
    fresh->key = hash_mix(key_of(fresh->binary), fresh->base ? fresh->base->key : 0);
    if (fresh->owner)
        fresh->key = hash_mix(fresh->key, kernel_parts_hash(fresh->owner));
    struct pointer_entry *entry = map_put(&cache->binaries, &fresh->key);
    if (!entry)
        return fresh;
    struct cached_binary *cached = entry->value;
    if (cached && needs_no_owner(cached) && cached_binary_is_current(cached) &&
        cached_binary_has_same_split_files(cached)) {
        cached_binary_release(fresh);
    } else {
        cached_binary_release(cached);
        cached = fresh;
        entry->value = fresh;
    }
    cached->references++;
    cached->last_use = ++cache->use_count;
    return cached;
}

void binary_cache_clear(struct binary_cache *cache)
{
    vector_each (entry, &cache->binaries)
        cached_binary_release(entry->value);
    map_free(&cache->binaries);
    kallsyms_cache_clear(&cache->kallsyms);
}
