// The bytes of a chunk, read through a window. CoreSight may interleave the streams of several units in frames.
#pragma once

#include "trace/trace.h"

enum { PAYLOAD_WINDOW = 64 << 10, PAYLOAD_PIECE = 1024, TRACE_ID_COUNT = 128, NO_TRACE_ID = 0 };

struct payload {
    const struct trace *trace;
    const struct trace_chunk *chunk;
    uint64_t offset;        // of the next byte, in the chunk
    uint64_t window_offset; // likewise
    size_t window_size;
    uint8_t window[PAYLOAD_WINDOW];

    unsigned current_id;
    uint8_t found_ids[TRACE_ID_COUNT]; // in the order met
    unsigned found_count;
    uint8_t piece[PAYLOAD_PIECE];
};

void payload_open(struct payload *payload, const struct trace *trace, const struct trace_chunk *chunk);
void payload_rewind(struct payload *payload);
// The bytes from `offset` on: at least `wanted` unless the chunk ends first. Empty on an error.
struct bytes payload_peek(struct payload *payload, size_t wanted, struct task *task);

struct payload_piece {
    struct bytes bytes;  // may be empty
    bool precedes_break; // the sink's buffer wrapped or stopped after these bytes
};

// The next bytes of one unit's stream. False at the end of the chunk.
bool payload_next(struct payload *payload, unsigned trace_id, struct payload_piece *piece, struct task *task);
