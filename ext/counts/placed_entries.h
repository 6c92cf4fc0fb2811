// The code entries with their places.
#pragma once

#include "counts/code_entries.h"

struct placed_code_entry {
    struct place *place; // as place_as_seen gives it
    const struct code_entry *entry;
};

extern const struct row_source placed_entries;
// The same whatever the filters.
const struct rows *unfiltered_placed_entries(struct recording *recording, struct task *task);
