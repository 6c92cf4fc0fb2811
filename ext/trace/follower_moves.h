// The moves that a follower is made of, for follower.c and follower_x86.c. Those of every step are inline.
#pragma once

#include "trace/follower.h"

// False if they are not known, and then the segment has ended.
bool follower_find_whereabouts(struct follower *follower);
// The block that the program is in, wherever in time its code can be found. Its count is 0 if there is none.
const struct cached_block *follower_search_block(struct follower *follower);
// As current_block, once block_at has found no code.
const struct straight_run *follower_find_missing_block(struct follower *follower);
// Works out the thread, and its mappings, anew.
void follower_update_context(struct follower *follower);
void follower_end_segment(struct follower *follower, struct gap_key gap);

// A block is valid until the next is looked up, which ending a segment may do. NULL if memory runs out.
ALWAYS_INLINE const struct cached_block *block_at(struct follower *follower, struct code_point point)
{
    struct block_key key = {point.address, follower->now.view | point.isa};
    const struct cached_block *cached = *recent_block(follower->host.blocks, key.address);
    if (cached && cached->key.address == key.address && cached->key.view == key.view)
        return cached;
    return block_cache_read(follower->trace, &follower->host, &follower->now.context, key);
}

static inline void confirm_steps(struct follower *follower)
{
    follower->confirmed = follower->steps.count;
    follower->now.is_astray = follower->now.has_new_target = false;
}

// Makes a step of the instructions from `at` up to `next`, which begin `block`. NULL if it cannot.
ALWAYS_INLINE struct trace_step *add_step(struct follower *follower, const struct straight_run *block, uint64_t last,
                                          uint64_t next, uint32_t count)
{
    struct stream_state *now = &follower->now;
    if (now->next_id + count >= now->id_limit || !vector_reserve(&follower->steps, follower->steps.count + 1)) {
        trace_gaps_add(follower->gaps, GAP_UNSUPPORTED, NULL);
        now->whereabouts = WHEREABOUTS_LOST;
        return NULL;
    }
    struct trace_step *step = &follower->steps.items[follower->steps.count++];
    // Member by member: a compound literal would clear the whole step first, which takes as long as all the rest.
    step->id = now->next_id;
    step->start = now->at.address;
    step->last = last;
    step->next = next;
    step->target = UNKNOWN;
    step->code = block->code;
    step->instruction_size = block->instruction_size;
    step->context = now->context;
    step->start_time = now->start_time;
    step->count = count;
    step->cycles = 0;
    step->kind = BRANCH_NONE;
    step->begins = !now->is_in_segment;
    step->ends = false;
    step->follows_loss = now->has_lost_trace;
    step->precedes_loss = false;
    now->next_id += count ? count : 1;
    now->is_in_segment = true;
    now->has_lost_trace = false;
    now->at.address = now->walked = next;
    now->walked_count = 0;
    return step;
}

static inline unsigned size_at(const struct straight_run *block, uint64_t start, uint64_t address)
{
    return block->instruction_size((struct bytes){block->code + (address - start), block->next - address});
}

static inline void walk_one(struct stream_state *now, const struct straight_run *block)
{
    now->walked += size_at(block, now->at.address, now->walked);
    now->walked_count++;
}

static inline void push_return(struct stream_state *now, struct code_point point)
{
    now->returns[++now->return_top % RETURN_STACK_SIZE] = point;
    now->return_count += now->return_count < RETURN_STACK_SIZE;
}

// The stack must not be empty.
static inline struct code_point pop_return(struct stream_state *now)
{
    now->return_count--;
    return now->returns[now->return_top-- % RETURN_STACK_SIZE];
}

// The block that the program is in. If that is not known, the segment has ended.
ALWAYS_INLINE const struct straight_run *current_block(struct follower *follower)
{
    if (follower->now.whereabouts != WHEREABOUTS_KNOWN && !follower_find_whereabouts(follower))
        return NULL;
    const struct cached_block *cached = block_at(follower, follower->now.at);
    return cached && cached->block.count ? &cached->block : follower_find_missing_block(follower);
}

ALWAYS_INLINE void finish_block(struct follower *follower, const struct straight_run *block, bool is_taken)
{
    struct stream_state *now = &follower->now;
    const struct waypoint *waypoint = &block->waypoint;
    if (!is_taken && waypoint->is_always_taken) {
        follow_gap(follower, GAP_MISMATCH);
        return;
    }
    struct trace_step *step = add_step(follower, block, block->last, block->next, block->count);
    if (!step || !is_taken || waypoint->passage < PASSAGE_DIRECT)
        return;
    step->kind = waypoint->kind;
    if (waypoint->passage == PASSAGE_UNLINKED) {
        follow_gap(follower, GAP_MISSING_CODE);
        return;
    }
    bool is_pushed = waypoint->kind == BRANCH_CALL && now->unit->has_return_stack;
    if (waypoint->passage == PASSAGE_INDIRECT) {
        // The unit compares the target with its return stack before it pushes.
        if (is_pushed)
            now->pending_link = now->at;
        now->whereabouts = WHEREABOUTS_AFTER_INDIRECT;
        return;
    }
    if (is_pushed)
        push_return(now, now->at);
    step->target = (int64_t)waypoint->target;
    now->at = (struct code_point){waypoint->target, waypoint->target_isa};
    now->walked = waypoint->target;
}
