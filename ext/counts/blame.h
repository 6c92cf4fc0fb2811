// The instruction that a sample is charged to, whose type and access the tables show.
#pragma once

#include "counts/skid.h"

struct blame {
    struct place *place;         // NULL if it cannot be told
    const struct typing *reason; // set if there is no place, and for nothing else
};

// Why the samples that arrive once interrupts are unmasked have no type.
extern const struct typing interrupts_masked;

// What a sample's route could add.
enum route_need { NEEDS_NO_ROUTE, NEEDS_ROUTE, NEEDS_CALLER };

// Zeroed if the task failed. `route` is used only as far as blame_route_need asks for it.
struct blame blame_samples(struct recording *recording, const struct event *event, struct place *sampled,
                           bool may_have_skidded, const struct route *route, struct task *task);
// The same for the stream's sample. Its resolver must be open.
struct blame blame_sample(struct sample_stream *stream, struct place *sampled);

// NEEDS_NO_ROUTE if the recording has none that would help.
enum route_need blame_route_need(struct recording *recording, const struct landing *landing, struct task *task);

// `access` applies only if the sample stays where it is.
const struct typing *blame_typing(struct blame blame, const struct place *sampled, const struct data_access *access,
                                  struct task *task);
