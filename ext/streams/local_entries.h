// In powerpc's ELFv2 ABI a function has two entries. A caller in the same binary enters at the local one, past the few
// instructions that set up the table pointer.
#pragma once

#include "streams/recording.h"
#include "symbols/place.h"

// If so, the place has its symbol.
bool is_local_entry(struct recording *recording, struct place *place, struct task *task);
