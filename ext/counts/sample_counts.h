// Samples counted by place, by symbol and by type.
#pragma once

#include "counts/tally.h"
#include "symbols/preparation.h"

struct sample_count {
    struct sample_count_key {
        const struct event *event;
        const char *comm, *mode;
        const void *where; // the place, or the dso of a symbol
        uint64_t detail;   // the typing's hash, or the symbol's address
    } key;
    struct measures sums;
    struct place *place;
    const struct typing *typing; // NULL if it is the place's own
};
ASSERT_KEY(struct sample_count_key, event, comm, mode, where, detail);

struct data_type_count {
    struct data_type_key {
        const struct event *event;
        uint64_t typing_hash;
    } key;
    struct measures sums;
    int64_t loads, stores;
    const struct typing *typing;
    int64_t cacheline;
};
ASSERT_KEY(struct data_type_key, event, typing_hash);

// Rows of struct sample_count. The first is by place alone, and needs no data addresses; the second tells apart the
// types of one place; in the third, a place stands for its symbol.
extern const struct row_source place_counts, typed_place_counts, symbol_counts;
extern const struct row_source data_type_counts;

// Works out the NEEDS_ facts of all the rows' places, a binary to a thread.
bool sample_counts_prepare(struct recording *recording, const struct rows *counts, unsigned needs, struct task *task);
const struct typing *sample_count_typing(struct sample_count *count, struct task *task);
// Equal for two typings that SQL shows alike.
uint64_t typing_hash(const struct typing *typing);
