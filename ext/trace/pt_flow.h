// What the packets of Intel PT mean, as calls to a follower. With the names of Intel's manual, the path is told by
//
//     TNT      whether the next conditional branches were taken
//     TIP      the target of the next indirect branch, or of an interrupt
//     FUP      where an interrupt met the program; or, after some packets, just where it was
//     TIP.PGE  where trace was switched on
//     TIP.PGD  that a branch or an interrupt switched it off
//     PSB      a sync point. Up to PSBEND, packets only restate what holds, and a FUP says that trace is on.
#pragma once

#include "trace/follower_x86.h"
#include "trace/pt_clock.h"

#include <intel-pt.h>

enum pt_sync {
    PT_AT_START, // of a stretch, which may or may not be where the kernel switched trace on again
    PT_UNSYNCED, // only a PSB will do
    PT_IN_STATUS,
    PT_SYNCED,
};

// What the next FUP means.
enum pt_fup { FUP_OF_INTERRUPT, FUP_OF_ABORT, FUP_OF_WRITE, FUP_OF_PLACE };

// Zeroed, it is at the start of a stretch.
struct pt_flow {
    enum pt_sync sync;
    bool has_synchronized, is_on, has_overflowed, is_in_guest;
    bool has_mode;
    enum isa isa;     // from the next address on
    uint64_t last_ip; // that addresses are compressed against

    enum pt_fup next_fup;
    enum branch_kind interrupt; // one whose FUP has come, and which waits for its TIP
    uint64_t choices;           // of a TNT that came before a TIP that it has to wait for
    unsigned choice_count;
    bool defers_tips; // this has been seen to happen
    bool follows_full_tnt;
    int64_t status_ip;
    struct pt_packet_ptw write; // that waits for its FUP

    struct pt_clock clock;
    uint64_t told_ticks, untold_cycles; // to the follower
    bool follows_cyc;
};

typedef VECTOR(struct trace_write) trace_writes;

// Appends any value that the program wrote to `writes`.
void pt_flow_take(struct pt_flow *flow, struct follower *follower, const struct pt_packet *packet,
                  trace_writes *writes);
// The stretch ends.
void pt_flow_end(struct pt_flow *flow, struct follower *follower);

// Whether it is between two runs of trace, with no packet half dealt with.
static inline bool pt_flow_is_idle(const struct pt_flow *flow)
{
    return !flow->is_on && flow->sync != PT_IN_STATUS && flow->next_fup != FUP_OF_WRITE;
}
