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
    struct {
        const uint64_t *items;
        size_t count;
    } sampled; // addresses, in order; one may lie inside what decoding from `start` takes for an instruction
};

extern const struct row_source touched_places, touched_ranges;

bool code_range_starts_instruction(struct code_range *range, uint64_t address);
// The first sampled address that is at least `address`; or the range's end.
uint64_t code_range_next_sampled(const struct code_range *range, uint64_t address);
