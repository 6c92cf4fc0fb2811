// Follows a program through its code, by what one unit's trace says. Every ETM protocol comes down to these calls,
// and Intel PT to these and those of follower_x86.h.
//
// Trace has no checksum, and mostly says only "taken" or "not taken". After damage, or in code that differs from its
// file, the follower goes astray without knowing. So steps are held back until the trace confirms them, by giving an
// address just where one is due. If it contradicts them first, they are dropped.
#pragma once

#include "trace/block_cache.h"

enum { RETURN_STACK_SIZE = 64, EXCEPTION_STACK_SIZE = 8 };

struct code_point {
    uint64_t address;
    enum isa isa;
};

enum whereabouts {
    WHEREABOUTS_LOST,
    WHEREABOUTS_KNOWN,
    WHEREABOUTS_AFTER_INDIRECT, // the last step waits for its target
    WHEREABOUTS_AFTER_EXCEPTION,
};

// What is forgotten between streams.
struct stream_state {
    const struct trace_chunk *chunk;
    const struct trace_unit *unit;
    int64_t cpu, next_id, id_limit;

    enum whereabouts whereabouts;
    struct code_point at;  // the first instruction that is in no step yet
    uint64_t walked;       // the first one that has not run
    uint32_t walked_count; // the instructions between the two
    bool is_in_segment, has_lost_trace;
    bool has_new_target; // the last confirmed step got its target from the address that confirmed it
    bool is_astray;      // since a contradiction, nothing has been confirmed

    struct trace_context context;
    uint64_t view; // the address space and the kinds of waypoint
    int64_t context_id, latest_time;
    int64_t start_time; // of the next step
    bool is_in_guest;
    int64_t schedule_time; // at which the switch records name the thread
    bool awaits_switch;    // the thread stays until the kernel is seen to switch, whatever the time
    bool is_thread_sure;   // the segment has been in user code or through a switch, so it did not start inside one

    struct code_point returns[RETURN_STACK_SIZE], pending_link;
    unsigned return_top, return_count;
    struct gap_key lost_returns; // why the unit's stack may hold more than `returns`; GAP_MISMATCH if it cannot
    struct {
        uint64_t return_address;
        bool is_system_call;
    } exceptions[EXCEPTION_STACK_SIZE];
    unsigned exception_top;
};

struct follower {
    const struct trace *trace;
    struct trace_host host;
    struct trace_gaps *gaps;
    VECTOR(struct trace_step) steps;
    size_t confirmed; // how many of them
    struct stream_state now;
};

// `follower` is zeroed.
void follower_open(struct follower *follower, const struct trace *trace, const struct trace_host *host,
                   struct trace_gaps *gaps);
// `share` is how many units' streams come before this one in the chunk.
void follower_start(struct follower *follower, const struct trace_chunk *chunk, const struct trace_unit *unit,
                    unsigned share);
// Goes on with the same stream in another chunk, between two segments.
void follower_enter_chunk(struct follower *follower, const struct trace_chunk *chunk, unsigned share);
// Goes back to a state that was saved. If that was within a segment, the rest of the segment is not to be shown.
void follower_resume(struct follower *follower, const struct stream_state *state);
void follower_free(struct follower *follower);
// How many of the first steps can no longer change, while the stream goes on.
size_t follower_final_steps(struct follower *follower);
void follower_forget_steps(struct follower *follower, size_t count);
// Whether a return could well lead to a point.
bool follower_sees_call_before(struct follower *follower, struct code_point point);

// The program is here: the target of the last branch, the start of trace, or a check of what is known.
void follow_address(struct follower *follower, struct code_point point);
// It ran to the next waypoint, and took it or not.
void follow_atom(struct follower *follower, bool is_taken);
// The same for each of `count` bits, from the lowest.
void follow_atoms(struct follower *follower, uint32_t taken, unsigned count);
// It ran one instruction, which passed its condition or not.
void follow_instruction(struct follower *follower, bool has_passed);
// It ran up to an address without passing a waypoint.
void follow_up_to(struct follower *follower, uint64_t address, bool is_included);
// It took the branch at an address, and none on the way there.
void follow_source(struct follower *follower, struct code_point source);
// It ran `count` instructions by a path that is not given, and arrived at `end`.
void follow_count(struct follower *follower, uint64_t count, struct code_point end);
// It took an exception where it stands. BRANCH_SYSCALL and `is_call` stand for SVC, HVC and SMC alike.
void follow_exception(struct follower *follower, enum branch_kind kind, bool is_call);
// The target of the last branch, if the trace did not give it, is on the unit's return stack.
void follow_implied_return(struct follower *follower);
void follow_empty_return_stack(struct follower *follower);
void follow_gap(struct follower *follower, enum gap_cause cause);

// `level` is the exception level, or -1. `context_id` is UNKNOWN if it did not change.
void follow_context(struct follower *follower, int level, int64_t context_id);
// The time from where the program has been walked to. False if it is no later than before.
bool follow_time(struct follower *follower, uint64_t ticks);
// The time of the last waypoint, or of the start of trace, and from there on.
void follow_timestamp(struct follower *follower, uint64_t ticks);
void follow_cycles(struct follower *follower, uint32_t cycles);
