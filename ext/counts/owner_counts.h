// Samples counted by the owner of the memory, and by the type that they access there.
#pragma once

#include "counts/owner.h"
#include "counts/tally.h"

struct owner_count {
    struct owner_count_key {
        const struct event *event;
        const char *comm;
        uint64_t owner_hash, typing_hash;
    } key;
    struct measures sums;
    struct owner owner;
    const struct typing *typing;
};
ASSERT_KEY(struct owner_count_key, event, comm, owner_hash, typing_hash);

extern const struct row_source owner_counts;

// As expect_owners, for every sampled place.
bool expect_all_owners(struct recording *recording, struct task *task);
