// What the ways of cutting a queue into chunks have in common. trace.h explains the words.
#pragma once

#include "trace/trace.h"

enum { LARGEST_PADDING = 7, NO_QUEUE = INT32_MAX };

// A range of the endless stream that passes through one ring buffer.
struct span {
    uint64_t offset, size;
    uint64_t position, flags;
    int64_t time, cpu, pid, tid;
    uint64_t ticks; // the processor's counter when perf copied a buffer
};

// One ring buffer, of a CPU or of a thread. The kernel announces fragments of it; perf copies buffers to the file.
struct trace_queue {
    struct queue_key {
        int64_t cpu, tid;
    } key;
    VECTOR(struct span) buffers, fragments;
    bool has_lost_trace; // before the next chunk
    bool is_overwritten; // perf -S: the ring is written round and round, and a buffer is a snapshot of it
};
ASSERT_KEY(struct queue_key, cpu, tid);

static inline uint64_t order_of(const struct span *span)
{
    return span->time == UNKNOWN ? span->position : (uint64_t)span->time;
}

static inline uint64_t span_end(const struct span *span)
{
    return span->offset + span->size < span->offset ? UINT64_MAX : span->offset + span->size;
}

// When perf follows a program, its buffers name a thread, and each fragment is one turn of the thread that announced
// it. When perf follows whole CPUs, a fragment holds whatever ran.
static inline bool fragments_are_of_one_thread(const struct span *buffer)
{
    return buffer->tid != UNKNOWN;
}

// A buffer as the origin of a chunk that no one thread is known to have written.
static inline struct span anonymous_origin(const struct span *buffer, int64_t time)
{
    struct span origin = *buffer;
    origin.time = time;
    origin.tid = UNKNOWN;
    return origin;
}

// Adds the part of `buffer` from the stream offset `start` to `end`, described by `origin`.
void queue_add_chunk(struct trace *trace, struct trace_queue *queue, const struct span *buffer,
                     const struct span *origin, uint64_t start, uint64_t end);
// `queue` may be NULL.
void queue_add_loss(struct trace *trace, struct trace_queue *queue, uint64_t order, int64_t tid);
// Compares two places in the file. False on an error too.
bool have_same_bytes(struct source *source, uint64_t first, uint64_t second, uint64_t size, struct task *task);
