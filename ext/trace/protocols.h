// What the packets of each ETM protocol mean, as calls to a follower. A zeroed state waits for a sync point.
#pragma once

#include "trace/follower.h"

#include <opencsd/c_api/opencsd_c_api.h>

// One thing that an ETMv4 or ETE packet says. A unit may trace what the processor only guesses, and settle it later.
struct element {
    uint8_t type;
    bool is_taken, is_thumb, is_64_bit;
    int8_t level;
    uint32_t number;
    uint64_t value;
};

enum { MOST_UNSETTLED_ELEMENTS = 1024 };

struct protocol_state {
    enum { SYNC_NONE, SYNC_ALIGNED, SYNC_FULL } sync;
    bool has_context, is_64_bit;
    bool has_held_element; // ETMv4: one that waits for its address. ETMv3: an instruction that may yet be cancelled
    struct element held;
    unsigned unsettled_count, speculation_depth;
    struct element unsettled[MOST_UNSETTLED_ELEMENTS];
};

// False if the packet shows that the stream is damaged.
bool etmv4_follow(struct protocol_state *state, struct follower *follower, const ocsd_etmv4_i_pkt *packet);
bool etmv3_follow(struct protocol_state *state, struct follower *follower, const ocsd_etmv3_pkt *packet);
bool ptm_follow(struct protocol_state *state, struct follower *follower, const ocsd_ptm_pkt *packet);
// Nothing more can cancel the instruction that is held.
void etmv3_release(struct protocol_state *state, struct follower *follower);

static inline void protocol_reset(struct protocol_state *state)
{
    memset(state, 0, offsetof(struct protocol_state, unsettled));
}
