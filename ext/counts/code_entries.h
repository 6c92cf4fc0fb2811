// The pass over the samples from which their counted tables follow. It counts by location, and opens no binary.
#pragma once

#include "counts/memory_counts.h"
#include "streams/origin.h"
#include "streams/stack.h"

struct code_key {
    struct location code;
    const char *comm;
    uint32_t event;
    uint8_t mode, may_have_skidded;
    uint16_t is_fetch; // only in a struct detailed_key
};
ASSERT_KEY(struct code_key, code, comm, event, mode, may_have_skidded, is_fetch);

struct code_entry {
    struct code_key key;
    struct measures sums;
};

// Rows of struct code_entry. These and the other entries here are by dso and offset.
extern const struct row_source code_entries;
// The same rows whatever the filters, for learning how events skid. A trace's instructions, which cannot, may be
// absent.
const struct rows *unfiltered_code_entries(struct recording *recording, struct task *task);

// With what else the type of a sample can depend on.
struct detailed_entry {
    struct detailed_key {
        struct code_key code;
        struct location data; // see resolve_static_data
        struct route route;
    } key;
    struct measures sums;
};
ASSERT_KEY(struct detailed_key, code, data, route);

struct route_request {
    struct route_request_key {
        struct location code;
        int64_t event;
    } key;
    bool wants_route, starts_function, wants_stack;
};
ASSERT_KEY(struct route_request_key, code, event);
typedef MAP(struct route_request) route_requests;

// A second pass. Only the samples that are requested get a route, since routes are many.
bool count_detailed_entries(struct tally *tally, const route_requests *requests, struct recording *recording,
                            struct task *task);

// With what else its owner can depend on.
struct stacked_entry {
    struct stacked_key {
        struct detailed_key detail;
        uint64_t chain; // its hash, or 0
    } key;
    struct measures sums;
    struct chain_in_context chain;
};
ASSERT_KEY(struct stacked_key, detail, chain);

// The same pass, which also reads the call chains of the samples that are requested.
bool count_stacked_entries(struct tally *tally, const route_requests *requests, struct recording *recording,
                           struct task *task);

// Memory samples and traces name the instruction themselves.
ALWAYS_INLINE bool sample_may_have_skidded(const struct sample *sample, enum event_nature nature, bool is_exact)
{
    return (nature == EVENT_SKIDS || (nature == EVENT_COUNTS && !is_exact)) && !sample->is_traced &&
           !is_memory_sample(sample);
}
