// The records that begin and end waits, each boiled down to a few numbers. Scheduler and lock tracepoints, futex
// system calls, switch records and the samples of `--off-cpu` all become a `wait_event`.
#pragma once

#include "perfdata/tracepoints.h"
#include "streams/wait_stacks.h"

enum wait_event_kind {
    WAIT_NONE,
    WAIT_SWITCH,        // sched_switch: `value` is the state in which `subject` stops, and `next` starts to run
    WAIT_SWITCH_SAMPLE, // a sample of the event context-switches, by the thread that stops
    WAIT_SWITCH_OUT,    // a switch record: `value` is 1 if the thread was preempted
    WAIT_SWITCH_IN,
    WAIT_WAKING,      // of `subject`; `value` is an enum waker_context
    WAIT_BLOCKED,     // a sample of --off-cpu: `value` is its nanoseconds, and `flags` is 1 if they are a total
    WAIT_LOCK_BEGIN,  // `value` is the lock's address, with the kernel's `flags`; `subject` is the low half of the ip
    WAIT_LOCK_END,    // `value` is the lock's address
    WAIT_FUTEX_ENTER, // `value` is the futex's address, `flags` the operation, and `subject` the value expected
    WAIT_FUTEX_EXIT,  // `value` is the result
};

enum waker_context { WAKER_NOT_KNOWN, WAKER_IS_THREAD, WAKER_IS_INTERRUPT };

enum wait_topic { TOPIC_SCHEDULER, TOPIC_OFF_CPU_SAMPLES, TOPIC_LOCKS };

struct wait_event {
    uint64_t time, position;
    const struct stack *stack; // or NULL; see wait_stacks_find
    uint64_t value;
    int32_t tid, cpu; // of the record; -1 if unknown
    int32_t subject;
    union {
        int32_t next;
        uint32_t flags;
    };
    int32_t pid;
    enum wait_event_kind kind;
};

// How the samples of one event are read.
struct wait_role {
    enum wait_event_kind kind;
    struct tracepoint_field value, subject, flags;
    bool is_in_waker; // the tracepoint always fires where the waker runs
};

struct wait_decoder {
    struct recording *recording;
    enum wait_topic topic;
    bool wants_stacks;
    VECTOR(struct wait_role) roles; // by the event's index
};

typedef VECTOR(struct wait_event) wait_event_list;

// Events that were sampled get no role: their beginnings and ends are not those of the same waits.
bool wait_decoder_open(struct wait_decoder *decoder, struct recording *recording, enum wait_topic topic,
                       struct task *task);
void wait_decoder_close(struct wait_decoder *decoder);
// The first of a kind, or NULL.
const struct wait_role *wait_decoder_role(const struct wait_decoder *decoder, enum wait_event_kind kind);
// Whether an event's samples or switch records are read.
bool wait_decoder_uses(const struct wait_decoder *decoder, const struct event *event);

// Appends the rest of a stream, in the file's order. The stream's resolver must be open.
bool wait_events_read(const struct wait_decoder *decoder, struct sample_stream *stream, struct wait_stacks *stacks,
                      wait_event_list *events);

static inline uint64_t wait_event_moment(const struct recording *recording, const struct wait_event *event)
{
    return recording->file->is_timed ? event->time : event->position;
}
