#include "counts/page_aliases.h"

enum { SMALLEST_PAGE = 4096 };

static uint64_t identity_of(struct sample_stream *stream, const struct data_name *page)
{
    const struct sample *sample = &stream->sample;
    if (sample->physical_address != UNKNOWN)
        return (sample->physical_address & -SMALLEST_PAGE) | 1;
    const struct mapping *mapping =
        resolve_mapping(&stream->resolver, page->space, LAYER_MAPPED, sample->moment, page->address);
    if (!mapping || !mapping->is_shared)
        return 0;
    uint64_t file = hash_mix(hash_mix(0, mapping->device), mapping->inode);
    // Without an inode or a path, all that is known is that a child shares what it inherits.
    if (!mapping->inode)
        file = mapping->is_anonymous || ends_with(mapping->path, "(deleted)") ? (uintptr_t)mapping
                                                                              : hash_text(mapping->path, 0);
    return hash_mix(hash_mix(0, file), page->address - mapping->start + mapping->file_offset) | 1;
}

static struct page_key page_of(struct sample_stream *stream)
{
    struct data_name name = sample_data_name(stream, SMALLEST_PAGE);
    return (struct page_key){name, identity_of(stream, &name)};
}

static void count_pages(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    while (sample_stream_next(stream)) {
        struct page_key key = has_memory_address(&stream->sample) ? page_of(stream) : (struct page_key){0};
        if (key.identity && !map_find_or_add(entries, &key, sizeof key, sizeof key))
            return;
    }
}

// A trace gives physical addresses in all of its samples or in none.
static bool trace_has_physical_addresses(struct recording *recording, struct task *task)
{
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open(&stream, recording, (struct slice){FIRST_TRACE_ID, UINT64_MAX}, task);
    while (sample_stream_next(&stream))
        if (has_memory_address(&stream.sample))
            return stream.sample.physical_address != UNKNOWN;
    return false;
}

static bool may_have_aliases(struct recording *recording, struct task *task)
{
    vector_each (space, &recording->timeline->spaces)
        vector_each (mapping, &(*space)->layers[LAYER_MAPPED].mappings)
            if (mapping->is_shared)
                return true;
    return recording_has_field(recording, PERF_SAMPLE_PHYS_ADDR) || trace_has_physical_addresses(recording, task);
}

bool page_aliases_find(page_aliases *aliases, struct recording *recording, struct task *task)
{
    static const struct tally_kind by_page = {
        .key_size = sizeof(struct page_key), .entry_size = sizeof(struct page_key), .count = count_pages};
    LOCAL_TALLY(pages);
    pointer_map by_identity CLEANUP(map_free) = {0};
    if (!recording_timeline(recording, task) ||
        (may_have_aliases(recording, task) && !tally_count(&pages, &by_page, recording, task)))
        return false;
    rows_each (struct page_key, page, &pages.entries) {
        struct pointer_entry *first = map_put(&by_identity, &page->identity);
        struct page_alias *alias = first && first->value ? map_put(aliases, page) : NULL;
        if (alias)
            alias->oldest = ((const struct page_key *)first->value)->name;
        else if (first && !first->value)
            first->value = page;
    }
    return task_ok(task);
}

struct data_name page_aliases_apply(const page_aliases *aliases, struct sample_stream *stream)
{
    struct page_key page = page_of(stream);
    const struct page_alias *alias = page.identity ? map_get(aliases, &page) : NULL;
    struct data_name name = alias ? alias->oldest : page.name;
    name.address += (uint64_t)stream->sample.data_address % SMALLEST_PAGE;
    return name;
}
