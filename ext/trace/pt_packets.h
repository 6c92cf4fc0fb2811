// The packets of a stretch of Intel PT, which libipt takes apart, read through a window.
#pragma once

#include "trace/pt_sync.h"
#include "trace/stretches.h"

#include <intel-pt.h>

enum { PT_WINDOW = 32 << 10 };

// Where in its stretch a reader is.
struct pt_position {
    const struct trace_chunk *chunk; // this one or a later one holds the offset
    uint64_t offset;
    unsigned item_size; // in a block of PEBS items, of each; else 0
};

struct pt_packets {
    const struct trace *trace;
    struct pt_packet_decoder *decoder;
    struct pt_position at;
    uint64_t window_offset;
    size_t window_size;
    bool has_read_to_end;
    uint8_t window[PT_WINDOW + PSB_SIZE];
};

// `packets` is zeroed. False on an error.
bool pt_packets_open(struct pt_packets *packets, const struct trace *trace);
void pt_packets_close(struct pt_packets *packets);
void pt_packets_seek(struct pt_packets *packets, struct pt_position position);

// False at the end of the stretch, and on an error. Bytes that are no packet give ppt_invalid. Packets that say nothing
// of the path are given as ppt_exstop, which is one of them, so that its `ip` tells whether a FUP goes with them.
bool pt_packets_next(struct pt_packets *packets, struct pt_packet *packet, struct task *task);
// Moves to the next PSB, or else to `limit`. False in that case.
bool pt_packets_find_sync(struct pt_packets *packets, uint64_t limit, struct task *task);
// Moves to the last PSB that starts in a chunk. False if there is none, and then the position is of no use.
bool pt_packets_find_last_sync(struct pt_packets *packets, const struct trace_chunk *chunk, struct task *task);
