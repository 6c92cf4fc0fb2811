// What a bare run-time address is in, as a tracepoint's field gives it: with no word on whether it is code or data.
#pragma once

#include "streams/recording.h"
#include "symbols/place.h"

// Gives a place that has its symbol, if it has one. `pid` is UNKNOWN for an address of the kernel.
// False if no binary holds the address, as on the heap, or if the task failed.
bool place_of_address(struct recording *recording, int64_t pid, uint64_t moment, uint64_t address, struct place *place,
                      struct task *task);
