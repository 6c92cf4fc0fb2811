// Trace that runs on from fragment to fragment and from buffer to buffer, even in the middle of a packet. A stretch is
// all that a queue has between two losses. Its chunks are linked, so that a reader can look beyond its own.
#pragma once

#include "trace/queues.h"

void stretches_cut_queue(struct trace *trace, struct trace_queue *queue, struct task *task);
// Once the chunks are in their final order.
void stretches_link_chunks(struct trace *trace, size_t queue_count);

static inline uint64_t chunk_end_in_stretch(const struct trace_chunk *chunk)
{
    return chunk->stretch_offset + chunk->size;
}

// Reads from an offset in the stretch, which is not before `chunk`. Returns fewer bytes at the stretch's end, and none
// on an error.
size_t stretch_read(const struct trace *trace, const struct trace_chunk *chunk, uint64_t offset, uint8_t *bytes,
                    size_t size, struct task *task);
