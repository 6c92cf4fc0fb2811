// Divides the places of one binary among its readers (see binary/binary.h), in batches that they take as they go.
//
// A function is never split, since it is analysed as a whole, and the functions of a unit stay together where they can,
// since each reader reads a unit's types and lines for itself. No answer depends on who reads what.
#pragma once

#include "symbols/place.h"

struct place_work {
    uint64_t address;
    struct place *place;
};
typedef VECTOR(struct place_work) place_works;

// The places of one function.
struct code_stretch {
    uint64_t unit;     // stands for the unit that has it
    uint64_t key;      // see cached_binary_stretch_key
    uint64_t size;     // of its code, which stands for the work that it takes
    size_t first, end; // of the places
    unsigned reader;   // that has it
    bool is_bound;     // an earlier query had that reader analyse it
};

struct stretch_batch {
    uint64_t size_complement; // so that the largest sorts first
    uint64_t size_left;       // in this batch and the later ones
    size_t first, end;        // of the stretches
};

struct reader_shares {
    VECTOR(struct code_stretch) stretches;
    VECTOR(struct stretch_batch) batches; // of the stretches that are not bound
    size_t next_batch;
};

// Sorts the places. With `binds`, a function stays with the reader that analysed it. It uses the first reader.
void reader_shares_divide(struct reader_shares *shares, struct cached_binary *cached, place_works *places, bool binds);
// Whether enough is left to repay a reader that has yet to open the binary's DWARF.
bool reader_shares_need_help(struct reader_shares *shares);
// NULL if none is left. Any thread may call it.
const struct stretch_batch *reader_shares_take(struct reader_shares *shares);
void reader_shares_free(struct reader_shares *shares);
