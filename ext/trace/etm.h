// Decodes CoreSight trace to the steps that a program took. Each thread needs a reader of its own.
#pragma once

#include "trace/gaps.h"
#include "trace/trace.h"
#include "trace/waypoint.h"

// Who ran, and when.
struct trace_context {
    int64_t pid, tid, time;
    uint64_t moment;        // whose mappings the code was read from
    uint64_t address_space; // equal numbers mean equal code
    enum mode mode;
    bool is_known; // the recording has mappings for the thread
};

// Instructions that ran straight through, and how they ended. An exception that no instruction asked for is a step
// without instructions, at the address that it will return to.
struct trace_step {
    int64_t id; // of the first instruction; the others follow
    uint64_t start, last, next;
    int64_t target; // UNKNOWN if there is no branch, or the trace does not tell
    const uint8_t *code;
    struct trace_context context;
    uint32_t count, cycles;
    uint8_t kind, isa; // an enum branch_kind, BRANCH_NONE if it ran on; an enum isa
    bool begins, ends; // a segment
    bool follows_loss; // trace is lacking before it, and not just switched off or without code
};

static inline int64_t step_last_id(const struct trace_step *step)
{
    return step->count ? step->id + step->count - 1 : UNKNOWN;
}

static inline uint64_t step_instruction_after(const struct trace_step *step, uint64_t ip)
{
    return ip + instruction_size(step->code + (ip - step->start), step->isa);
}

struct trace_code {
    struct bytes bytes; // from the address on; they outlive the reader
    void *owner;        // what is mapped there, if anything
    bool is_unlinked;   // its branches to other owners have made-up targets
};

// What the decoder needs to know about the traced processes.
struct trace_host {
    void *context;
    // Sets the moment, the address space, `is_known`, and the pid if it is UNKNOWN. `position` is that of a record near
    // `time`.
    void (*identify)(void *context, struct trace_context *who, int64_t time, uint64_t position);
    struct trace_code (*code)(void *context, const struct trace_context *who, uint64_t ip);
};

// Steps of one CPU, in the order executed.
struct trace_steps {
    const struct trace_step *items;
    size_t count;
    int64_t cpu;
    bool starts_stream;
};

// `gaps` may be NULL.
struct etm_reader *etm_reader_create(const struct trace *trace, const struct trace_host *host, struct trace_gaps *gaps);
void etm_reader_free(struct etm_reader *reader);

void etm_reader_start(struct etm_reader *reader, const struct trace_chunk *chunk, const struct trace_filter *filter);
// False at the end of the chunk, and on an error. The steps are valid until the next call.
bool etm_read(struct etm_reader *reader, struct trace_steps *steps, struct task *task);
