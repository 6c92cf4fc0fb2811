// Pages that are the same memory under different addresses, as physical addresses or shared mappings show.
#pragma once

#include "counts/memory_counts.h"

struct data_name {
    const struct space *space;
    int64_t pid; // only for a process that mapped nothing, and so has no space
    uint64_t address;
};
ASSERT_KEY(struct data_name, space, pid, address);

struct page_alias {
    struct page_key {
        struct data_name name;
        uint64_t identity; // equal for the same memory; 0 if nothing tells
    } key;
    struct data_name oldest;
};
ASSERT_KEY(struct page_key, name, identity);
typedef MAP(struct page_alias) page_aliases;

// Lists the pages that an earlier sample reached by another name.
bool page_aliases_find(page_aliases *aliases, struct recording *recording, struct task *task);
struct data_name page_aliases_apply(const page_aliases *aliases, struct sample_stream *stream);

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
