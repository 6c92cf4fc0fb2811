// What every decoder of a program's path gives, whatever the processor: steps.
//
// A step is instructions that ran straight through, and the branch or exception that ended them. A segment is steps
// with no gap between them. A stream is the steps of one CPU in one chunk (see trace.h). For
//
//     0x10 loop: ldr x1, [x0]
//     0x14       cbnz x1, loop
//     0x18       ret
//
// two turns and a return to 0x80 are one segment of three steps:
//
//     start  last  next  count  kind    target
//     0x10   0x14  0x18  2      jcc     0x10     begins
//     0x10   0x14  0x18  2      none
//     0x18   0x18  0x1c  1      return  0x80     ends
#pragma once

#include "instruction.h"
#include "trace/trace.h"

// Who ran, and when.
struct trace_context {
    int64_t pid, tid, time;
    uint64_t moment;        // whose mappings the code was read from
    uint64_t address_space; // equal numbers mean equal code
    enum mode mode;
    bool is_known; // the recording has mappings for the thread
};

// The size of the instruction that `code` starts with, and holds the whole of.
typedef unsigned instruction_sizer(struct bytes code);

// An exception that no instruction asked for is a step without instructions, at the address that it will return to.
struct trace_step {
    int64_t id; // of the first instruction; the others follow
    uint64_t start, last, next;
    int64_t target; // UNKNOWN if there is no branch, or the trace does not tell
    const uint8_t *code;
    instruction_sizer *instruction_size;
    struct trace_context context;
    int64_t start_time; // the context's is that of the last instruction
    uint32_t count, cycles;
    uint8_t kind;                     // an enum branch_kind, BRANCH_NONE if it ran on
    bool begins, ends;                // a segment
    bool follows_loss, precedes_loss; // trace is lacking there, and not just switched off or without code
};

// A value that the program put into the trace.
struct trace_write {
    int64_t id, ip; // of the instruction, or UNKNOWN
    uint64_t value, size;
    struct trace_context context;
};

// Some steps of one stream, in the order executed, and the values that were written at about that time. There may be
// none of either.
struct trace_steps {
    const struct trace_step *items;
    size_t count;
    const struct trace *trace;
    const struct trace_chunk *chunk;
    int64_t cpu;
    bool starts_stream;
    const struct trace_write *writes;
    size_t write_count;
    bool is_in_time_order; // the steps of all CPUs have been merged, and do not come chunk by chunk
};

static inline int64_t step_last_id(const struct trace_step *step)
{
    return step->count ? step->id + step->count - 1 : UNKNOWN;
}

static inline uint64_t step_instruction_after(const struct trace_step *step, uint64_t ip)
{
    return ip + step->instruction_size((struct bytes){step->code + (ip - step->start), step->next - ip});
}
