// Samples counted by place and by symbol.
#pragma once

#include "counts/blame.h"
#include "counts/tally.h"
#include "symbols/preparation.h"

struct sample_count {
    struct sample_count_key {
        const struct event *event;
        const char *comm, *mode;
        const void *where; // the place, or the dso of a symbol
        uint64_t detail;   // what else tells the rows of a place apart, or the symbol's address
    } key;
    struct measures sums;
    struct place *place;

    // See counts/type_counts.h.
    bool may_have_skidded;
    struct blame blame;
    const struct typing *typing;
};
ASSERT_KEY(struct sample_count_key, event, comm, mode, where, detail);

// Rows of struct sample_count. In the second, a place stands for its symbol.
extern const struct row_source place_counts, symbol_counts;
extern const struct tally_kind sample_count_kind;

struct code_key;
struct sample_count_key sample_count_key(const struct recording *recording, const struct code_key *code,
                                         const void *where, uint64_t detail);

// Works out the NEEDS_ facts of all the rows' places, a binary to a thread.
bool sample_counts_prepare(struct recording *recording, const struct rows *counts, unsigned needs, struct task *task);
