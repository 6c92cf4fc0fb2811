// Where each event stops the program, decided from where its samples pile up. docs/skid.md has the rules.
#pragma once

#include "dataflow/cause.h"
#include "streams/origin.h"

// The samples of one event at one instruction that may have skidded there.
struct landing {
    uint64_t group, address; // the first stands for the event and the dso
    const struct event *event;
    struct place *place;
    uint64_t samples;
    uint64_t samples_before; // in the rows before this one
    struct blame *blame;     // for counts/blame.c to keep its answer in
};

// Rows of struct landing, by event, dso and address. Places that have no code are left out.
extern const struct row_source landings;

// NULL if there is none, or the task failed.
struct landing *landing_at(struct recording *recording, const struct event *event, struct place *place,
                           struct task *task);
// False if the code there cannot be followed.
bool landing_stop(struct recording *recording, const struct landing *landing, struct stop *stop, struct task *task);

struct event_skid {
    unsigned stops;    // a set of STOPS_
    const char *basis; // why; NULL if nothing tells
    uint64_t samples;  // that may have skidded, and are in code that was found
};

// NULL if the task failed.
const struct event_skid *event_skid(struct recording *recording, const struct event *event, struct task *task);
// `on`, `after`, `first use`, two of them joined by `or`, or `unknown`.
const char *stops_name(unsigned stops);
