// Samples counted by place, by symbol and by type.
#pragma once

#include "counts/tally.h"
#include "symbols/preparation.h"

struct sample_count {
    const struct event *event;
    const char *comm, *mode;
    struct place *place;
    const struct typing *typing; // NULL if it is the place's own
    struct measures sums;
};

struct data_type_count {
    const struct event *event;
    const struct typing *typing;
    struct measures sums;
    int64_t loads, stores, cacheline;
};

// Rows of struct sample_count. The first is by place alone, and needs no data addresses; the second tells apart the
// types of one place; in the third, a place stands for its symbol.
extern const struct row_source place_counts, typed_place_counts, symbol_counts;
extern const struct row_source data_type_counts;

// Works out the NEEDS_ facts of all the rows' places, a binary to a thread.
bool sample_counts_prepare(struct recording *recording, const struct rows *counts, unsigned needs, struct task *task);
const struct typing *sample_count_typing(struct sample_count *count, struct task *task);
// Equal for two typings that SQL shows alike.
uint64_t typing_hash(const struct typing *typing);
