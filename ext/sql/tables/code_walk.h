// Steps through the instructions of the code that a recording touches, skipping what the filters rule out.
#pragma once

#include "counts/touched.h"
#include "sql/table.h"

struct code_walk {
    struct scan scan;
    int64_t low, high;
    struct code_range *range;
    uint64_t next_address;
    struct place place;
    struct instruction instruction; // if `is_decoded`
    bool is_decoded;
};

bool code_walk_open(struct scan *scan);
bool code_walk_next(struct scan *scan);
