#include "counts/page_aliases.h"

enum { SMALLEST_PAGE = 4096 };

// The samples of one page by one name. A mapping that is made anew at the same address starts another.
struct page_use {
    struct page_use_key {
        uint64_t page; // as in struct page_history
        struct data_name name;
        const struct mapping *mapping;
    } key;
    uint64_t first, last; // moments
    int64_t sample_id;    // of the first in the file
};
ASSERT_KEY(struct page_use_key, page, name, mapping);

static const struct mapping *mapping_of(struct sample_stream *stream, const struct data_name *name)
{
    return resolve_mapping(&stream->resolver, name->space, LAYER_MAPPED, stream->sample.moment, name->address);
}

// Equal for the same page of a file that is mapped as shared, and 0 for any other page.
static uint64_t shared_page(const struct mapping *mapping, uint64_t address)
{
    if (!mapping || !mapping->is_shared)
        return 0;
    uint64_t file = hash_mix(hash_mix(0, mapping->device), mapping->inode);
    // Without an inode or a path, all that is known is that a child shares what it inherits.
    if (!mapping->inode)
        file = mapping->is_anonymous || ends_with(mapping->path, "(deleted)") ? (uintptr_t)mapping
                                                                              : hash_text(mapping->path, 0);
    return hash_mix(hash_mix(0, file), address - mapping->start + mapping->file_offset) | 1;
}

// 0 if nothing tells.
static uint64_t page_of(struct sample_stream *stream, const struct data_name *name)
{
    if (stream->sample.physical_address != UNKNOWN)
        return (stream->sample.physical_address & -SMALLEST_PAGE) | 1;
    return shared_page(mapping_of(stream, name), name->address);
}

static void widen(void *sum, const void *entry)
{
    struct page_use *use = sum;
    const struct page_use *more = entry;
    if (more->first < use->first)
        use->first = more->first;
    if (more->last > use->last)
        use->last = more->last;
}

static void count_uses(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    while (sample_stream_next(stream)) {
        if (!has_memory_address(&stream->sample))
            continue;
        struct data_name name = sample_data_name(stream, SMALLEST_PAGE);
        uint64_t page = page_of(stream, &name);
        if (!page)
            continue;
        uint64_t moment = stream->sample.moment;
        struct page_use now = {{page, name, mapping_of(stream, &name)}, moment, moment, stream->sample.id};
        size_t known = entries->count;
        struct page_use *use = tally_put(struct page_use, entries, &now.key);
        if (!use)
            return;
        if (entries->count > known)
            *use = now;
        else
            widen(use, &now);
    }
}

// A trace gives physical addresses in all of its samples or in none.
static bool trace_has_physical_addresses(struct recording *recording, struct task *task)
{
    struct sample_stream stream CLEANUP(sample_stream_close);
    sample_stream_open_unfiltered(&stream, recording, (struct slice){FIRST_TRACE_ID, UINT64_MAX}, task);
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

static int compare_first_moments(const void *a, const void *b)
{
    const struct page_use *first = a, *second = b;
    if (first->first != second->first)
        return COMPARE(first->first, second->first);
    return COMPARE(first->sample_id, second->sample_id);
}

// Takes all the uses of one page.
static void add_history(struct page_aliases *aliases, struct page_use *uses, size_t count)
{
    struct page_history *history = map_put(&aliases->pages, &uses->key.page);
    if (!history)
        return;
    qsort(uses, count, sizeof *uses, compare_first_moments);
    history->start = aliases->tenancies.count;
    uint64_t tenancy_file = 0;
    for (const struct page_use *use = uses; use < uses + count; use++) {
        if (is_kernel_address(use->key.name.address))
            continue;
        // A file's page stays the same memory while nobody uses it.
        uint64_t file = shared_page(use->key.mapping, use->key.name.address);
        bool is_same_file = file && file == tenancy_file;
        if (history->count && (is_same_file || use->first <= vector_last(&aliases->tenancies)->last)) {
            struct tenancy *latest = vector_last(&aliases->tenancies);
            if (use->last > latest->last)
                latest->last = use->last;
        } else if (vector_push(&aliases->tenancies, (struct tenancy){use->first, use->last, use->key.name})) {
            history->count++;
            tenancy_file = file;
        }
    }
}

bool page_aliases_find(struct page_aliases *aliases, struct recording *recording, struct task *task)
{
    static const struct tally_kind by_use = {.key_size = sizeof(struct page_use_key),
                                             .entry_size = sizeof(struct page_use),
                                             .count = count_uses,
                                             .merge = widen,
                                             .ignores_filters = true};
    LOCAL_TALLY(tally);
    if (!recording_timeline(recording, task) ||
        (may_have_aliases(recording, task) && !tally_count(&tally, &by_use, recording, task)))
        return false;
    struct page_use *uses = (struct page_use *)tally.entries.items;
    size_t count = tally.entries.count;
    if (!sort_by_key(uses, count, sizeof *uses))
        return false;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && uses[end].key.page == uses[start].key.page)
            end++;
        if (end - start > 1)
            add_history(aliases, uses + start, end - start);
    }
    return task_ok(task);
}

struct data_name page_aliases_apply(const struct page_aliases *aliases, struct sample_stream *stream)
{
    struct data_name name = sample_data_name(stream, SMALLEST_PAGE);
    uint64_t page = page_of(stream, &name), moment = stream->sample.moment;
    const struct page_history *history = map_get(&aliases->pages, &page);
    if (history && history->count) {
        const struct tenancy *tenancies = &aliases->tenancies.items[history->start];
        size_t begun = count_up_to(tenancies, history->count, sizeof *tenancies, moment);
        if (begun && moment <= tenancies[begun - 1].last)
            name = tenancies[begun - 1].name;
    }
    name.address += (uint64_t)stream->sample.data_address % SMALLEST_PAGE;
    return name;
}

void page_aliases_free(struct page_aliases *aliases)
{
    map_free(&aliases->pages);
    vector_free(&aliases->tenancies);
}
