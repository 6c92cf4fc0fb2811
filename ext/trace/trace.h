// The hardware trace in a recording, as chunks that decode independently of each other.
//
// A trace unit, one to a CPU, writes into a ring buffer, which is a queue here. Each time that it stops, the kernel
// announces what it wrote, a fragment, with an AUX record. Now and then perf copies what the ring holds, a buffer, into
// an AUXTRACE record. A chunk is a stretch of one buffer that a decoder can start at: usually, one fragment.
#pragma once

#include "trace/units.h"

// Ids of traced samples lie above those of sample records, and stay exact as doubles.
#define FIRST_TRACE_ID ((int64_t)1 << 52)

enum { FRAME_SIZE = 16 };

struct trace_chunk {
    uint64_t order;
    uint64_t position, size;
    uint64_t record_position;
    int64_t time, cpu, pid, tid; // of the record that announced it, which was written after the trace
    uint32_t queue;
    bool is_framed, is_per_thread, follows_loss;
    bool is_of_whole_cpu; // it holds the turns of whichever threads ran there, as with perf -a
    int64_t first_id;
    uint64_t ids_per_unit;

    // Where trace runs on from chunk to chunk: its neighbours, or NULL, and the bytes before it in the stretch.
    const struct trace_chunk *previous, *next;
    uint64_t stretch_offset;
    const struct trace_chunk *next_in_queue; // even after a loss
};

// A point at which trace is lacking, between chunks.
struct trace_loss {
    uint64_t order; // on the scale of the chunks'; one of equal order comes after it
    uint32_t queue;
    int64_t tid;   // a thread that is known to have run then, or UNKNOWN
    bool is_over;  // trace goes on from here
    unsigned open; // how many queues are without trace after it
};

// The orders of the losses of one queue or one thread.
struct loss_list {
    uint64_t key;
    VECTOR(uint64_t) orders;
};
typedef MAP(struct loss_list) loss_lists;

// The rows that a query can use. A reader may skip the others.
struct trace_filter {
    int64_t cpu, tid; // UNKNOWN for any
    int64_t first_time, last_time, first_id, last_id;
};

#define TRACE_FILTER_NONE ((struct trace_filter){UNKNOWN, UNKNOWN, INT64_MIN, INT64_MAX, INT64_MIN, INT64_MAX})

struct thread_switch {
    uint64_t time;
    int64_t tid;
    bool is_arrival; // the thread wrote the record itself, so it had been running for a moment
};

struct cpu_schedule {
    uint64_t key;
    VECTOR(struct thread_switch) switches;
};

struct thread_cpus {
    uint64_t key; // the tid
    int64_t first_cpu;
    bool has_migrated;
};

// Turns the ticks of the processor's counter into the time of records.
struct tick_rate {
    bool is_known, wraps;
    uint64_t shift, multiplier, zero, cycles, mask;
};

struct trace {
    struct perf_file *file;
    const struct trace_decoder *decoder; // NULL without trace, and for an unknown kind
    const struct event *event;
    bool has_timestamps; // its steps have times, on the clock of the records
    struct trace_units units;
    VECTOR(struct trace_chunk) chunks; // by time; empty for a kind that is not decoded
    VECTOR(struct trace_loss) losses;  // by time
    loss_lists queue_losses, thread_losses;

    uint64_t undecoded_bytes;            // of another kind, or without a description
    uint64_t missing_bytes, truncations; // announced but not in the file; times that a buffer ran full
    uint64_t collisions;                 // see struct trace_decoder
    bool is_on_other_clock;              // than the records, so its timestamps are of no use

    struct tick_rate tick_rate;
    uint64_t reference_ticks; // the counter at some time during the recording
    bool has_switch_records;
    MAP(struct cpu_schedule) schedules;
    MAP(struct thread_cpus) threads; // by the switch records of whole CPUs
    struct trace_queues *queues;     // until it is finished
};

struct trace *trace_create(struct perf_file *file);
void trace_free(struct trace *trace);

// Takes each AUXTRACE_INFO, AUXTRACE, AUX, AUX_HW_ID, ITRACE_START, SWITCH, SWITCH_CPU_WIDE and TIME_CONV record, in
// the order of the file.
bool trace_note_record(struct trace *trace, const struct record *record, struct task *task);
bool trace_finish(struct trace *trace, struct task *task);

// UNKNOWN if the recording does not say.
int64_t trace_time_of_ticks(const struct trace *trace, uint64_t ticks);
int64_t trace_thread_at(const struct trace *trace, int64_t cpu, int64_t time);
// The thread that is the next to say that it has come to the CPU, unless a switch is told of first.
int64_t trace_next_arrival(const struct trace *trace, int64_t cpu, int64_t time);

bool trace_thread_migrates(const struct trace *trace, int64_t tid);
// When the CPU went from `tid` to another thread, if that is about to happen at `time`; otherwise `time`.
int64_t trace_end_of_turn(const struct trace *trace, int64_t cpu, int64_t time, int64_t tid);
bool trace_switched_between(const struct trace *trace, int64_t cpu, int64_t first_time, int64_t last_time);
// Whether any queue was without trace at some time between the two.
bool trace_was_lost_anywhere(const struct trace *trace, int64_t first_time, int64_t last_time);
// Whether a thread that was last seen in the chunk `earlier` may have run untraced before `later`.
bool trace_was_lost_between(const struct trace *trace, const struct trace_chunk *earlier,
                            const struct trace_chunk *later, int64_t tid);

static inline bool trace_chunk_has_ids(const struct trace *trace, const struct trace_chunk *chunk,
                                       const struct trace_filter *filter)
{
    bool is_last = chunk == vector_last(&trace->chunks);
    return filter->last_id >= chunk->first_id && (is_last || filter->first_id < chunk[1].first_id);
}
