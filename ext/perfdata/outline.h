// A quick first look at a recording, on several threads: where its records start, and where those that are not samples
// lie. Nothing in the format marks a record's start, so each thread guesses one, and the thread before it confirms it.
// In passing, it fills in the source's `outlined_times`.
#pragma once

#include "perfdata/records.h"

enum { CHECKPOINT_DISTANCE = 256 << 10 };

struct stretch {
    uint64_t first, stop;
};

struct outline {
    VECTOR(uint64_t) checkpoints;     // positions of records, evenly spread
    VECTOR(struct stretch) stretches; // together they hold every record that is not a sample
};

// False, with the outline left empty, if one thread must read it all: the file is small, compressed or damaged.
bool outline_make(struct outline *outline, struct source *source, unsigned threads, struct task *task);
void outline_free(struct outline *outline);
