// The decompressed form of a part, from its first compressed record on. It is written to a nameless file as far as
// readers ask for it, so that memory stays small and any record can be read again.
#pragma once

#include "perfdata/records.h"

struct expansion *expansion_start(struct source *source, uint64_t position, struct task *task);
void expansion_free(struct expansion *expansion);

// Offsets continue those of the part. `expansion` may be NULL.
bool expansion_covers(const struct expansion *expansion, uint64_t offset);
// Decompresses up to `offset` if there is that much, and returns the offset reached.
uint64_t expansion_extend(struct expansion *expansion, uint64_t offset, struct task *task);
bool expansion_read(const struct expansion *expansion, uint64_t offset, void *buffer, size_t size, struct task *task);
