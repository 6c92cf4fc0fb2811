// The code entries with their places, in the order of dsos and addresses.
//
// Typing and blaming make several passes over tens of thousands of places. In this order, each pass walks through the
// places and their functions' analyses from one end to the other, and seldom waits for memory.
#pragma once

#include "counts/code_entries.h"

struct placed_code_entry {
    struct place *place; // as place_as_seen gives it
    struct code_entry entry;
};

extern const struct row_source placed_entries;
// The same whatever the filters.
const struct rows *unfiltered_placed_entries(struct recording *recording, struct task *task);
