// The taken branches of a recording; within a stack, the oldest first.
#pragma once

#include "streams/sample_stream.h"
#include "trace/call_stacks.h"

struct branch {
    int64_t segment, sequence, from_ip, to_ip;
    enum branch_kind kind; // BRANCH_NONE if the hardware gave none
    int64_t trace_begin, trace_end, mispredicted, cycles, instructions, depth;
};

struct branch_stream {
    struct sample_stream samples; // its sample is the current branch's
    struct branch branch;
    size_t entries_left;

    // In a trace of steps:
    const struct trace_step *begun_step; // whose row for the start of the segment has been given
    int64_t cycles;
    struct call_stacks calls;
};

void branch_stream_open(struct branch_stream *stream, struct recording *recording, struct slice slice,
                        struct task *task);
bool branch_stream_next(struct branch_stream *stream);
void branch_stream_close(struct branch_stream *stream);

bool recording_has_branches(struct recording *recording, struct task *task);
// Where an end of a branch of the stream's sample lies. NULL for UNKNOWN, and on an error.
struct place *branch_end_place(struct sample_stream *stream, int64_t ip);
// `user` or `kernel`.
const char *branch_end_mode(const struct place *place);
enum branch_kind branch_entry_kind(const struct branch_entry *entry);
// The hardware's kind, or else that of the instruction. Either end may be NULL.
enum branch_kind branch_kind_at(enum branch_kind given, struct place *from, struct place *to, struct task *task);

// The flags of an event's entries that show that the prediction is known. In stacks that perf makes from ETM trace, it
// calls every branch predicted.
static inline unsigned event_prediction_flags(const struct event *event)
{
    return BRANCH_MISPREDICTED | (event_has_injected_branches(event) ? 0 : BRANCH_PREDICTED);
}

ALWAYS_INLINE int64_t branch_entry_end(uint64_t address)
{
    return address ? (int64_t)address : UNKNOWN;
}
