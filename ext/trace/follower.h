// Follows a program through its code, by what one unit's trace says. Every ETM protocol comes down to these calls.
//
// Trace has no checksum, and mostly says only "taken" or "not taken". After damage, or in code that differs from its
// file, the follower goes astray without knowing. So steps are held back until the trace confirms them, by giving an
// address just where one is due. If it contradicts them first, they are dropped.
#pragma once

#include "trace/decoder.h"
#include "trace/waypoint.h"

enum { RETURN_STACK_SIZE = 32, EXCEPTION_STACK_SIZE = 8 };

struct code_point {
    uint64_t address;
    enum isa isa;
};

struct cached_block {
    struct block_key {
        uint64_t address, view;
    } key;
    struct straight_run block;
    void *owner; // of code that is missing
};
ASSERT_KEY(struct block_key, address, view);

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
    bool is_in_guest;

    struct code_point returns[RETURN_STACK_SIZE], pending_link;
    unsigned return_top, return_count;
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
    MAP(struct cached_block) blocks;
    VECTOR(struct trace_step) steps;
    size_t confirmed; // how many of them
    struct stream_state now;
};

// `share` is how many units' streams come before this one in the chunk.
void follower_start(struct follower *follower, const struct trace_chunk *chunk, const struct trace_unit *unit,
                    unsigned share);
void follower_free(struct follower *follower);
// How many of the first steps can no longer change, while the stream goes on.
size_t follower_final_steps(struct follower *follower);
void follower_forget_steps(struct follower *follower, size_t count);

// The program is here: the target of the last branch, the start of trace, or a check of what is known.
void follow_address(struct follower *follower, struct code_point point);
// It ran to the next waypoint, and took it or not.
void follow_atom(struct follower *follower, bool is_taken);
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
void follow_timestamp(struct follower *follower, uint64_t ticks);
void follow_cycles(struct follower *follower, uint32_t cycles);
