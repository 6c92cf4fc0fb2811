// Steps through the instructions of the code that a recording touches, skipping what the filters rule out.
#pragma once

#include "counts/touched.h"
#include "sql/table.h"

struct code_walk {
    struct scan scan;
    int64_t low, high;
    int64_t binary_id, function; // the one that is wanted, or UNKNOWN; the second is a symbol's address
    struct code_range *range;
    uint64_t next_address;
    uint64_t next_start; // of an instruction; a sampled address may come before it
    struct place place;
    struct instruction instruction; // if `is_decoded`
    bool is_decoded;
    bool is_inside;    // what decoding from the start of the range takes for another instruction
    bool is_uncertain; // a kernel may have had other code there, so `instruction` has only a size
};

bool code_walk_open(struct scan *scan);
bool code_walk_next(struct scan *scan);
