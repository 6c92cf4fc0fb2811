#include "trace/follower_x86.h"

#include "trace/follower_moves.h"

// A follower that is astray may run into a loop of direct jumps.
enum { LONGEST_SILENCE = 1024 };

static void give_up_on_silence(struct follower *follower)
{
    follower->now.is_astray = true;
    follow_gap(follower, GAP_MISMATCH);
}

// The record of a switch is written some way before the switch itself. The trace's time may yet be behind the record's.
static void switch_thread(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    if (now->context.time > now->schedule_time)
        now->schedule_time = now->context.time;
    if (now->is_thread_sure)
        now->schedule_time = trace_end_of_turn(follower->trace, now->cpu, now->schedule_time, now->context.tid);
    int64_t leaving = now->context.tid;
    follower_update_context(follower);
    // If the records do not bear the switch out yet, only their times are left to go by.
    now->is_thread_sure = now->context.tid != leaving;
    now->awaits_switch = now->is_thread_sure;
}

// Makes a step of the block, and keeps the return stack as the processor does.
ALWAYS_INLINE void take_block(struct follower *follower, const struct straight_run *block)
{
    struct stream_state *now = &follower->now;
    if (block->waypoint.pushes)
        push_return(now, (struct code_point){block->next, now->at.isa});
    else if (block->waypoint.pops && now->return_count)
        pop_return(now);
    bool switches_thread = block->waypoint.switches_thread;
    finish_block(follower, block, true);
    if (switches_thread)
        switch_thread(follower);
}

// Runs on to the next block whose end the trace tells of. NULL if the way is lost.
ALWAYS_INLINE const struct straight_run *next_told_block(struct follower *follower)
{
    for (unsigned left = LONGEST_SILENCE; left; left--) {
        const struct straight_run *block = current_block(follower);
        if (!block || !block->waypoint.is_silent)
            return block;
        take_block(follower, block);
    }
    give_up_on_silence(follower);
    return NULL;
}

// The trace does not give the privilege level, but Linux has the upper half of the addresses to itself.
static void arrive(struct follower *follower, struct code_point point)
{
    struct stream_state *now = &follower->now;
    bool is_in_kernel = point.address >> 63;
    follow_address(follower, point);
    if (now->is_in_segment && now->context.mode == (is_in_kernel ? MODE_KERNEL : MODE_USER))
        return;
    now->is_thread_sure |= now->is_in_segment && now->context.mode == MODE_USER;
    now->awaits_switch = false;
    follow_context(follower, is_in_kernel, UNKNOWN);
    const struct cached_block *cached = is_in_kernel ? block_at(follower, point) : NULL;
    now->awaits_switch = cached && cached->is_named && now->context.time != UNKNOWN;
}

void follow_start(struct follower *follower, struct code_point point)
{
    arrive(follower, point);
    const struct cached_block *cached = follower_search_block(follower);
    if (cached && !cached->block.count)
        add_step(follower, &(struct straight_run){0}, point.address, point.address, 0);
    confirm_steps(follower);
}

ALWAYS_INLINE void take_compressed_return(struct follower *follower, const struct straight_run *block)
{
    struct stream_state *now = &follower->now;
    struct trace_step *step = add_step(follower, block, block->last, block->next, block->count);
    if (!step)
        return;
    step->kind = BRANCH_RETURN;
    if (!now->return_count) {
        follower_end_segment(follower, now->lost_returns);
        return;
    }
    now->at.address = now->walked = pop_return(now).address;
    step->target = (int64_t)now->at.address;
}

unsigned follow_choices(struct follower *follower, uint64_t choices, unsigned count)
{
    bool compresses_returns = follower->trace->units.pt.compresses_returns;
    for (const struct straight_run *block; count && (block = next_told_block(follower)); count--) {
        bool is_taken = choices >> (count - 1) & 1;
        if (block->waypoint.passage != PASSAGE_INDIRECT) {
            finish_block(follower, block, is_taken);
        } else if (!block->waypoint.pops || !compresses_returns) {
            take_block(follower, block);
            return follower->now.whereabouts == WHEREABOUTS_AFTER_INDIRECT ? count : 0;
        } else if (is_taken) {
            take_compressed_return(follower, block);
        } else {
            follow_gap(follower, GAP_MISMATCH);
        }
    }
    return 0;
}

void follow_target(struct follower *follower, struct code_point point)
{
    const struct straight_run *block = NULL;
    if (follower->now.whereabouts == WHEREABOUTS_KNOWN)
        block = next_told_block(follower);
    if (block && block->waypoint.passage == PASSAGE_INDIRECT)
        take_block(follower, block);
    else if (block)
        follow_gap(follower, GAP_MISMATCH);
    arrive(follower, point);
}

static bool lies_ahead_in(const struct stream_state *now, const struct straight_run *block, uint64_t address)
{
    return address > now->walked && address <= block->last;
}

static void walk_to(struct follower *follower, uint64_t address)
{
    struct stream_state *now = &follower->now;
    for (unsigned left = LONGEST_SILENCE; now->walked != address; left--) {
        const struct straight_run *block = current_block(follower);
        if (!block)
            return;
        if (lies_ahead_in(now, block, address)) {
            while (now->walked < address)
                walk_one(now, block);
            return;
        }
        if (!left)
            give_up_on_silence(follower);
        else if (block->waypoint.is_silent)
            take_block(follower, block);
        else
            follow_gap(follower, GAP_MISMATCH);
    }
}

void follow_to(struct follower *follower, struct code_point point, uint64_t ticks)
{
    if (follower_find_whereabouts(follower))
        walk_to(follower, point.address);
    if (follower->now.whereabouts == WHEREABOUTS_KNOWN)
        follow_time(follower, ticks);
    else
        follow_timestamp(follower, ticks);
    arrive(follower, point);
}

void follow_interrupt(struct follower *follower, enum branch_kind kind)
{
    struct stream_state *now = &follower->now;
    const struct cached_block *cached = now->whereabouts == WHEREABOUTS_KNOWN ? follower_search_block(follower) : NULL;
    const struct straight_run *block = cached && cached->block.count ? &cached->block : NULL;
    // `int` is traced like an interrupt that came just before it, and on some processors so is an entry to a guest.
    bool is_asked_for = block && kind != BRANCH_TX_ABORT && now->walked == block->last &&
                        (block->waypoint.kind == BRANCH_INT || block->waypoint.kind == BRANCH_VMENTRY);
    if (is_asked_for)
        take_block(follower, block);
    else
        follow_exception(follower, kind, false);
}

// Whether going to an address is what stopped the trace.
static bool is_way_out(struct follower *follower, uint64_t address, int64_t target)
{
    if (target != UNKNOWN)
        return address == (uint64_t)target;
    if (!follower->trace->units.pt.filter_count)
        return false;
    const struct cached_block *cached = block_at(follower, (struct code_point){address, follower->now.at.isa});
    return cached && cached->is_filtered_out;
}

// Runs one block on the way out of what is traced. True if it was the last.
static bool run_towards_stop(struct follower *follower, int64_t target)
{
    const struct straight_run *current = current_block(follower);
    if (!current)
        return true;
    const struct straight_run block = *current;
    const struct waypoint *waypoint = &block.waypoint;
    if (target != UNKNOWN && lies_ahead_in(&follower->now, &block, target)) {
        walk_to(follower, target);
        return true;
    }
    bool leaves = waypoint->passage == PASSAGE_INDIRECT ||
                  (waypoint->passage == PASSAGE_DIRECT && is_way_out(follower, waypoint->target, target));
    if (!leaves && !waypoint->is_always_taken && is_way_out(follower, block.next, target)) {
        finish_block(follower, &block, false);
        return true;
    }
    if (leaves || waypoint->is_silent)
        take_block(follower, &block);
    else
        follow_gap(follower, GAP_MISMATCH);
    return leaves;
}

void follow_stop(struct follower *follower, int64_t target)
{
    struct stream_state *now = &follower->now;
    for (unsigned left = LONGEST_SILENCE; now->whereabouts == WHEREABOUTS_KNOWN; left--) {
        if (!left)
            give_up_on_silence(follower);
        else if (run_towards_stop(follower, target))
            break;
    }
    if (now->whereabouts >= WHEREABOUTS_AFTER_INDIRECT)
        vector_last(&follower->steps)->target = target;
}

const struct trace_step *follow_write(struct follower *follower)
{
    for (unsigned left = LONGEST_SILENCE; left && follower->now.whereabouts == WHEREABOUTS_KNOWN; left--) {
        const struct straight_run *block = current_block(follower);
        if (!block || !block->waypoint.is_silent)
            break;
        if (block->waypoint.writes_value)
            return add_step(follower, block, block->last, block->next, block->count);
        take_block(follower, block);
    }
    return NULL;
}

// A call that was traced may return compressed after trace has been off, as it is for a system call.
void follow_switch_off(struct follower *follower)
{
    unsigned return_count = follower->now.return_count;
    follow_gap(follower, GAP_SWITCHED_OFF);
    follower->now.return_count = return_count;
}
