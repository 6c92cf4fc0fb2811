// Finds the callers in the registers and the stack that `perf record --call-graph dwarf` copies into a sample.
#pragma once

#include "streams/callchain.h"

// Appends the user half of the current sample's chain, if it has the registers for one.
void append_unwound(struct sample_stream *stream, struct frame_sites *sites, callchain *chain);
