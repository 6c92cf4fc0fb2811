// Wait events in the order of time, without holding them all.
//
// perf empties one CPU's buffer after another, so a file is many runs that overlap in time. It is cut into slices at
// its checkpoints, and the slices are decoded on several threads, in the order of their earliest times. Whatever is
// earlier than the next slice's earliest time can then be merged and passed on, so only slices that overlap are in
// memory.
#pragma once

#include "streams/wait_events.h"

// Gets a few events at a time; false stops the reading. It runs on any thread while others decode, so it may read the
// timeline, but not open binaries, make places or look into a stack.
typedef bool wait_consumer(void *context, const struct wait_event *events, size_t count);

bool wait_events_in_order(const struct wait_decoder *decoder, wait_consumer *consume, void *context, struct task *task);
