// The follower's calls for Intel PT. Unlike ETM, that trace says nothing of direct jumps and calls, so each of these
// first runs on through them, up to the instruction that the trace speaks of.
#pragma once

#include "trace/follower.h"

// Trace is switched on at an address. That starts a segment, even if there is no code to follow.
void follow_start(struct follower *follower, struct code_point point);
// Whether the next conditional branches were taken, from bit `count - 1` down to bit 0. A return to just after its call
// is one that is taken. It stops after an indirect branch, whose target must come next, and returns the count left.
unsigned follow_choices(struct follower *follower, uint64_t choices, unsigned count);
// The next indirect branch, or the one that waits, or the interrupt, led here.
void follow_target(struct follower *follower, struct code_point point);
// The program came here with no choice on the way, at a time. If it was lost, it is found.
void follow_to(struct follower *follower, struct code_point point, uint64_t ticks);
// It was interrupted where it stands. The target must come next, or follow_stop.
void follow_interrupt(struct follower *follower, enum branch_kind kind);
// A branch or the interrupt led out of what is traced, to `target` if that is not UNKNOWN.
void follow_stop(struct follower *follower, int64_t target);
// Ends the segment after that.
void follow_switch_off(struct follower *follower);
// It ran the next instruction that writes into the trace. Gives the step that this ends, or NULL if none is in sight.
const struct trace_step *follow_write(struct follower *follower);
