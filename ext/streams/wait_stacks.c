#include "streams/wait_stacks.h"

void wait_stacks_enter(struct wait_stacks *stacks, const struct sample_stream *stream)
{
    if (!stacks->reader.sites.recording)
        stack_reader_open(&stacks->reader, stream);
    stacks->reader.sites.task = stream->task;
}

void wait_stacks_free(struct wait_stacks *stacks)
{
    stack_reader_close(&stacks->reader);
    vector_free(&stacks->chain);
    map_free(&stacks->by_id);
}

static struct chain_in_context in_context(struct wait_stacks *stacks, struct sample_stream *stream)
{
    struct span_cache *process = &stacks->processes[(uint64_t)stream->sample.pid % LENGTH(stacks->processes)];
    if (span_holds(process, stream->sample.pid, stream->sample.moment))
        stream->resolver.process = *process;
    struct chain_in_context context = chain_without_key(stream, &stacks->chain);
    *process = stream->resolver.process;
    return context;
}

// Chains that differ only in junk give one stack, which is then found without the recording's lock.
static const struct stack *identify(struct wait_stacks *stacks, struct resolver *resolver,
                                    const struct chain_in_context *chain)
{
    if (!stack_reader_identify(&stacks->reader, resolver, chain))
        return NULL;
    uint64_t id = stacks->reader.id;
    struct pointer_entry *entry = map_put(&stacks->by_id, &id);
    if (entry && !entry->value)
        entry->value = (void *)stack_reader_keep(&stacks->reader);
    return entry ? entry->value : NULL;
}

const struct stack *wait_stacks_find(struct wait_stacks *stacks, struct sample_stream *stream)
{
    if (!callchain_read_with(stream, &stacks->reader.sites, &stacks->chain))
        return NULL;
    struct chain_in_context chain = in_context(stacks, stream);
    uint64_t hash = chain_quick_hash(&stream->resolver, &chain);
    struct recent_stack *recent = &stacks->recent[hash % LENGTH(stacks->recent)];
    if (recent->chain_hash != hash)
        *recent = (struct recent_stack){hash, identify(stacks, &stream->resolver, &chain)};
    return recent->stack;
}
