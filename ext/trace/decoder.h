// All that differs between kinds of trace. To add one, fill a `struct trace_decoder` and list it in decoder.c.
//
// A trace holds either a program's whole path, which is read as steps, or sampled operations, which are read as
// samples. Each thread that reads has a reader of its own:
//
//     void *reader = decoder->create_reader(trace, &host, NULL);
//     vector_each (chunk, &trace->chunks)
//         if (decoder->start_chunk(reader, chunk, &TRACE_FILTER_NONE))
//             while (decoder->read_steps(reader, &steps, task))
//                 ...
#pragma once

#include "trace/gaps.h"
#include "trace/step.h"
#include "trace/trace.h"

enum trace_contents { TRACE_OF_STEPS = 1, TRACE_OF_SAMPLES = 2, TRACE_OF_ANYTHING = 3 };

// Where a queue may be cut into chunks.
enum trace_cutting {
    CUT_AT_RECORDS,   // each record of the trace stands alone
    CUT_AT_FRAGMENTS, // decoding starts afresh at each, and cannot go on from one to the next
    CUT_ANYWHERE,     // the trace runs on unbroken, and the reader looks beyond its chunk: see stretches.h
};

struct trace_code {
    struct bytes bytes; // from the address on; they outlive the reader
    void *owner;        // what is mapped there, if anything
    bool is_unlinked;   // its branches to other owners have made-up targets
    // As an address filter names the place: a file and an offset in it, or NULL and the address.
    const char *path;
    uint64_t offset;
};

// What a reader needs to know about the traced processes.
struct trace_host {
    void *context;
    // Sets the moment, the address space, `is_known`, and the pid if it is UNKNOWN. `position` is that of a record near
    // `time`.
    void (*identify)(void *context, struct trace_context *who, int64_t time, uint64_t position);
    struct trace_code (*code)(void *context, const struct trace_context *who, uint64_t ip);
    // The name of the function that an address is in, or NULL.
    const char *(*function)(void *context, const struct trace_context *who, uint64_t ip);
    struct block_cache *blocks; // it outlives the reader
};

// What the flags of an AUX record say about its fragment. Each driver uses them in its own way.
struct fragment_flags {
    bool is_framed;
    bool follows_loss, precedes_loss; // trace is lacking before it, or after it
};

struct trace_decoder {
    uint32_t kind; // an AUXTRACE_ number
    const char *name;
    enum trace_contents contents; // 0 for a kind that is only named, which has nothing below
    enum trace_cutting cutting;
    const char *collision_problem, *collision_advice; // what the driver means by the flag COLLISION

    // Fills in the trace's units from the words of its AUXTRACE_INFO record. False if memory runs out.
    bool (*read_description)(struct trace *trace, struct cursor *words);
    struct fragment_flags (*read_flags)(uint64_t aux_flags);

    // `gaps` may be NULL.
    void *(*create_reader)(const struct trace *trace, const struct trace_host *host, struct trace_gaps *gaps);
    void (*free_reader)(void *reader);
    // False if the chunk has nothing that the filter wants.
    bool (*start_chunk)(void *reader, const struct trace_chunk *chunk, const struct trace_filter *filter);

    // A decoder has one of these. False at the end of the chunk, and on an error. What they give is valid until the
    // next call. A sample's pid and moment are left to the caller.
    bool (*read_steps)(void *reader, struct trace_steps *steps, struct task *task);
    bool (*read_sample)(void *reader, struct sample *sample, struct task *task);
};

extern const struct trace_decoder etm_decoder, spe_decoder, intel_pt_decoder;

// NULL for a kind that has no entry.
const struct trace_decoder *trace_decoder_of_kind(uint32_t kind);

// Whether there is trace to decode, with one of the contents.
static inline bool trace_holds(const struct trace *trace, enum trace_contents contents)
{
    return trace->chunks.count && (trace->decoder->contents & contents);
}
