// A selection as it applies to one recording: which of its samples, branches, switches and waits count.
//
// A filter only leaves rows out, and changes none that it keeps. So whatever is learned from other samples, such as a
// group's periods, how far an event skids, or the other end of a wait, is learned from all of them.
#pragma once

#include "streams/recording.h"

struct selector {
    const struct selection *selection;
    struct intervals times;                 // on the recording's clock
    bool *events;                           // by index; NULL without a filter
    pointer_map comms;                      // by the address of the timeline's copy of each name
    uint64_t first_position, stop_position; // no sample record outside these is selected
    bool selects_no_sample;                 // though the recording has some
};

// Who did something, where and when.
struct occasion {
    int64_t pid, tid, cpu, time;
    uint64_t moment;
};

// For recording_timeline, which sets the recording's `selector`. It fails if a filter asks for what was not recorded.
bool selector_prepare(struct recording *recording, struct task *task);
void selector_free(struct selector *selector);

// These take a NULL selector, which allows everything. A number that is UNKNOWN passes no filter, as in SQL.
// `event` is NULL for what is of no event, and the resolver must be open.
bool selector_allows(const struct selector *selector, const struct event *event, const struct occasion *occasion,
                     struct resolver *resolver);
bool selector_allows_thread(const struct selector *selector, int64_t pid, int64_t tid, const char *comm);
bool selector_allows_cpu(const struct selector *selector, int64_t cpu);

// The part of a stretch of time that is selected.
struct time_part {
    uint64_t start, length;
};

// False if the stretch is outside every window. One that only touches a window is outside, unless it has no length.
bool selector_clip(const struct selector *selector, uint64_t start, uint64_t end, struct time_part *part);
