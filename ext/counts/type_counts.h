// Samples counted by what they are charged to: by place, blamed instruction and type, and by type alone.
#pragma once

#include "counts/code_entries.h"
#include "counts/sample_counts.h"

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

// Rows of struct sample_count. Where all the samples of a place must share their blame, it is left to be worked out.
extern const struct row_source typed_place_counts;
extern const struct row_source data_type_counts;

// Analyses every sampled function, on several threads.
bool prepare_sampled_types(struct recording *recording, struct task *task);
// Fills in the blame and the typing of a row of typed_place_counts. NULL if the task failed.
struct sample_count *sample_count_with_type(struct recording *recording, struct sample_count *count, struct task *task);
// The same for all the rows, on several threads.
const struct rows *typed_place_counts_with_types(struct recording *recording, struct task *task);

// Fills in the blame and the typing that the samples with a key have. False if the task failed.
bool sample_count_add_type(struct recording *recording, struct sample_count *count, const struct detailed_key *key,
                           struct task *task);
// Lists the places whose blame a route could change.
bool request_routes(struct recording *recording, route_requests *requests, struct task *task);
