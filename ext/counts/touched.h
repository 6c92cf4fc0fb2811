// The code that a recording touches: with a sample, either end of a branch, or a frame of a stack.
#pragma once

#include "streams/recording.h"
#include "symbols/place.h"

// Rows of `struct touch`, one for each place.
struct touch {
    struct place *key;
    uint64_t samples, branches;
};

// Rows of `struct code_range`, by binary_id and address. A range is a function, or one instruction where there is no
// symbol or no decoder.
struct code_range {
    uint64_t start, end;
    struct dso *dso;
    const uint8_t *instruction_starts; // see code_range_starts_instruction
};

extern const struct row_source touched_places, touched_ranges;

bool code_range_starts_instruction(struct code_range *range, uint64_t address);
