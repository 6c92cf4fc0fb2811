// Pages that are the same memory under different addresses, as physical addresses or shared mappings show.
//
// Linux hands a physical page to one owner after another, so two addresses with one physical page are the same memory
// only if their samples overlap in time. A tenancy is such a stretch of time, and goes by the address that was used
// first. The kernel has an address of its own for every page, and clears the page through it before each new owner; so
// its samples count for the tenancy that they fall in, and never start or lengthen one.
#pragma once

#include "counts/memory_counts.h"

struct data_name {
    const struct space *space;
    int64_t pid; // only for a process that mapped nothing, and so has no space
    uint64_t address;
};
ASSERT_KEY(struct data_name, space, pid, address);

struct tenancy {
    uint64_t first, last; // moments
    struct data_name name;
};

// The tenancies of one page, by time.
struct page_history {
    uint64_t key; // the physical page, or else a hash of the shared file's page
    size_t start, count;
};

// It has only the pages that have more than one name. Zeroed, it is empty.
struct page_aliases {
    MAP(struct page_history) pages;
    VECTOR(struct tenancy) tenancies;
};

bool page_aliases_find(struct page_aliases *aliases, struct recording *recording, struct task *task);
// The name that the address of the stream's sample goes by.
struct data_name page_aliases_apply(const struct page_aliases *aliases, struct sample_stream *stream);
void page_aliases_free(struct page_aliases *aliases);

ALWAYS_INLINE bool has_memory_address(const struct sample *sample)
{
    return sample->data_address != UNKNOWN && is_memory_sample(sample);
}

// The start of the `size` aligned bytes that the stream's sample accessed, by its own address.
ALWAYS_INLINE struct data_name sample_data_name(struct sample_stream *stream, int64_t size)
{
    const struct sample *sample = &stream->sample;
    const struct space *space =
        is_kernel_address(sample->data_address) ? stream->resolver.timeline->kernel_space : sample_space(stream);
    return (struct data_name){space, space ? UNKNOWN : sample->pid, sample->data_address & -size};
}
