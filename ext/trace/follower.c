#include "trace/follower_moves.h"

enum { FARTHEST_SOURCE = 1024, LONGEST_WALK = 1 << 18, MOST_HELD_STEPS = 1 << 12 };

static void set_moment(struct follower *follower, int64_t time)
{
    struct stream_state *now = &follower->now;
    now->context.pid = now->context.tid == now->chunk->tid ? now->chunk->pid : UNKNOWN;
    follower->host.identify(follower->host.context, &now->context, time, now->chunk->record_position);
    unsigned optional = (now->unit->waits_are_waypoints ? WAYPOINT_WAITS : 0) |
                        (now->unit->barriers_are_waypoints ? WAYPOINT_BARRIERS : 0);
    now->view = block_view(&now->context, optional);
}

static int64_t current_thread(const struct follower *follower)
{
    const struct stream_state *now = &follower->now;
    int64_t tid = now->context_id;
    if (now->unit->thread_id == THREAD_ID_NONE && !now->chunk->is_per_thread && follower->trace->has_timestamps)
        tid = trace_thread_at(follower->trace, now->cpu, now->schedule_time);
    // No user thread has the id 0: such a kernel does not write ids.
    if (tid != UNKNOWN && (tid || (now->context.mode != MODE_USER && !now->chunk->is_per_thread)))
        return tid;
    if (now->chunk->is_per_thread || (now->chunk->cpu == now->cpu && now->chunk->tid != UNKNOWN))
        return now->chunk->tid;
    // Trace is switched on just before the record of the switch is written.
    return follower->trace->has_timestamps ? trace_next_arrival(follower->trace, now->cpu, now->schedule_time)
                                           : UNKNOWN;
}

void follower_update_context(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    int64_t time = now->context.time == UNKNOWN ? now->chunk->time : now->context.time;
    if (!now->awaits_switch && now->context.time > now->schedule_time)
        now->schedule_time = now->context.time;
    now->context.tid = current_thread(follower);
    set_moment(follower, time);
    // In a PID namespace, the ids in the trace are not those of the records.
    if (!now->context.is_known && now->chunk->is_per_thread) {
        now->context.tid = now->chunk->tid;
        set_moment(follower, time);
    }
}

void follower_open(struct follower *follower, const struct trace *trace, const struct trace_host *host,
                   struct trace_gaps *gaps)
{
    follower->trace = trace;
    follower->host = *host;
    follower->gaps = gaps;
}

void follower_enter_chunk(struct follower *follower, const struct trace_chunk *chunk, unsigned share)
{
    struct stream_state *now = &follower->now;
    follower->steps.count = follower->confirmed = 0;
    now->chunk = chunk;
    now->cpu = chunk->is_framed ? now->unit->cpu : chunk->cpu;
    now->next_id = chunk->first_id + (int64_t)(share * chunk->ids_per_unit);
    now->id_limit = now->next_id + (int64_t)chunk->ids_per_unit;
    now->has_lost_trace |= chunk->follows_loss;
    now->schedule_time = UNKNOWN;
    now->context.time = follower->trace->has_timestamps ? UNKNOWN : chunk->time;
    now->start_time = now->context.time;
    follower_update_context(follower);
}

void follower_start(struct follower *follower, const struct trace_chunk *chunk, const struct trace_unit *unit,
                    unsigned share)
{
    follower->now = (struct stream_state){
        .unit = unit, .context_id = UNKNOWN, .latest_time = INT64_MAX, .lost_returns = {GAP_MISMATCH}};
    follower_enter_chunk(follower, chunk, share);
}

void follower_resume(struct follower *follower, const struct stream_state *state)
{
    follower->now = *state;
    follower->steps.count = 0;
    // A segment always has a last step, for what the trace has yet to say of it.
    if (state->is_in_segment && !vector_push(&follower->steps, (struct trace_step){0})) {
        follower->now.is_in_segment = follower->now.has_new_target = false;
        follower->now.whereabouts = WHEREABOUTS_LOST;
    }
    follower->confirmed = follower->steps.count;
}

void follower_free(struct follower *follower)
{
    vector_free(&follower->steps);
}

size_t follower_final_steps(struct follower *follower)
{
    if (follower->steps.count - follower->confirmed > MOST_HELD_STEPS) {
        follower->confirmed = follower->steps.count - MOST_HELD_STEPS;
        follower->now.has_new_target = false;
    }
    // The last of the confirmed may yet get its cycles, its time, or the end of its segment.
    return follower->confirmed ? follower->confirmed - 1 : 0;
}

void follower_forget_steps(struct follower *follower, size_t count)
{
    follower->steps.count -= count;
    follower->confirmed = follower->confirmed > count ? follower->confirmed - count : 0;
    if (follower->steps.count)
        memmove(follower->steps.items, follower->steps.items + count,
                follower->steps.count * sizeof *follower->steps.items);
}

// Makes a step of the instructions that ran without reaching a waypoint.
static struct trace_step *add_walked_step(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    const struct cached_block *cached = now->walked_count ? follower_search_block(follower) : NULL;
    if (!cached || cached->block.count < now->walked_count)
        return NULL;
    uint64_t last = now->at.address;
    for (uint32_t index = 1; index < now->walked_count; index++)
        last += size_at(&cached->block, now->at.address, last);
    return add_step(follower, &cached->block, last, now->walked, now->walked_count);
}

// User code is what its file says, so from a true address the way up to the first choice is certain.
static bool needs_no_confirming(const struct follower *follower, const struct trace_step *step)
{
    bool had_no_choice = step->kind == BRANCH_CALL || step->kind == BRANCH_JMP;
    return had_no_choice && step->context.mode == MODE_USER && !follower->now.is_astray;
}

bool follower_sees_call_before(struct follower *follower, struct code_point point)
{
    unsigned shortest_call = isa_is_x86(point.isa) ? 2 : 4, longest_call = isa_is_x86(point.isa) ? 7 : 4;
    for (unsigned size = shortest_call; size <= longest_call; size++) {
        const struct cached_block *before = block_at(follower, (struct code_point){point.address - size, point.isa});
        if (before && before->block.count == 1 && before->block.waypoint.kind == BRANCH_CALL &&
            before->block.next == point.address)
            return true;
    }
    return false;
}

static bool returns_to_a_call(struct follower *follower, const struct trace_step *step)
{
    return step->kind == BRANCH_RETURN &&
           follower_sees_call_before(follower, (struct code_point){step->target, follower->now.at.isa});
}

static void drop_unconfirmed_steps(struct follower *follower)
{
    size_t kept = follower->confirmed;
    // The damage may lie in the address itself.
    if (follower->now.has_new_target && !returns_to_a_call(follower, &follower->steps.items[kept - 1])) {
        follower->steps.items[kept - 1].target = UNKNOWN;
        follower->now.is_astray = true;
    }
    while (kept < follower->steps.count && needs_no_confirming(follower, &follower->steps.items[kept]))
        kept++;
    follower->steps.count = kept;
    follower->now.walked_count = 0;
}

void follower_end_segment(struct follower *follower, struct gap_key gap)
{
    struct stream_state *now = &follower->now;
    enum gap_cause cause = gap.cause;
    bool is_loss = cause != GAP_SWITCHED_OFF && cause != GAP_MISSING_CODE && cause != GAP_GUEST;
    // Steps that set out from a doubtful address and lead nowhere are no better than those before them.
    if (cause == GAP_MISMATCH || cause == GAP_DAMAGE || (now->is_astray && cause == GAP_MISSING_CODE))
        drop_unconfirmed_steps(follower);
    add_walked_step(follower);
    if (follower->steps.count) {
        vector_last(&follower->steps)->ends = true;
        vector_last(&follower->steps)->precedes_loss |= is_loss;
    }
    follower->confirmed = follower->steps.count;
    trace_gaps_add(follower->gaps, cause, gap.owner);
    if (cause != GAP_SWITCHED_OFF)
        now->lost_returns = gap;
    now->is_astray = cause == GAP_MISMATCH || (now->is_astray && cause == GAP_MISSING_CODE);
    now->has_new_target = false;
    now->has_lost_trace |= is_loss;
    now->start_time = now->context.time;
    now->is_in_segment = now->awaits_switch = now->is_thread_sure = false;
    now->whereabouts = WHEREABOUTS_LOST;
    now->walked_count = now->return_count = 0;
    now->pending_link.address = 0;
}

void follow_gap(struct follower *follower, enum gap_cause cause)
{
    follower_end_segment(follower, (struct gap_key){cause});
}

void follow_empty_return_stack(struct follower *follower)
{
    follower->now.return_count = 0;
    follower->now.pending_link.address = 0;
    follower->now.lost_returns = (struct gap_key){GAP_MISMATCH};
}

// A return from an exception is a sysret if the exception was a system call.
static bool returns_from_system_call(struct follower *follower, struct code_point target)
{
    struct stream_state *now = &follower->now;
    for (unsigned age = 0; age < EXCEPTION_STACK_SIZE; age++) {
        __auto_type exception = &now->exceptions[(now->exception_top - age) % EXCEPTION_STACK_SIZE];
        if (exception->return_address == target.address) {
            exception->return_address = 0;
            return exception->is_system_call;
        }
    }
    unsigned size = system_call_size(target.isa);
    const struct cached_block *before = block_at(follower, (struct code_point){target.address - size, target.isa});
    return before && before->block.count && is_system_call((struct bytes){before->block.code, size}, target.isa);
}

static void go_to(struct follower *follower, struct code_point point)
{
    struct stream_state *now = &follower->now;
    if (now->whereabouts >= WHEREABOUTS_AFTER_INDIRECT) {
        struct trace_step *step = vector_last(&follower->steps);
        step->target = (int64_t)point.address;
        if (step->kind == BRANCH_IRET && !isa_is_x86(point.isa) && returns_from_system_call(follower, point))
            step->kind = BRANCH_SYSRET;
        if (now->pending_link.address)
            push_return(now, now->pending_link);
        now->pending_link.address = 0;
    }
    now->at = point;
    now->walked = point.address;
    now->whereabouts = WHEREABOUTS_KNOWN;
}

void follow_address(struct follower *follower, struct code_point point)
{
    struct stream_state *now = &follower->now;
    if (now->whereabouts == WHEREABOUTS_KNOWN && (now->is_in_segment || now->walked_count)) {
        if (point.address == now->walked && point.isa == now->at.isa) {
            confirm_steps(follower);
            return;
        }
        follow_gap(follower, GAP_MISMATCH);
    } else if (now->whereabouts >= WHEREABOUTS_AFTER_INDIRECT) {
        confirm_steps(follower);
        now->has_new_target = true;
    }
    go_to(follower, point);
}

void follow_implied_return(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    if (now->whereabouts == WHEREABOUTS_AFTER_INDIRECT && now->unit->has_return_stack && now->return_count)
        go_to(follower, pop_return(now));
}

bool follower_find_whereabouts(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    follow_implied_return(follower);
    // After a gap, the unit's return stack holds entries that were not seen.
    bool is_unseen_return = now->whereabouts == WHEREABOUTS_AFTER_INDIRECT && now->unit->has_return_stack;
    if (now->whereabouts >= WHEREABOUTS_AFTER_INDIRECT)
        follow_gap(follower, is_unseen_return ? GAP_MISSING_CODE : GAP_MISMATCH);
    return now->whereabouts == WHEREABOUTS_KNOWN;
}

// Timestamps are sparse, so code may have been mapped since the last one.
const struct cached_block *follower_search_block(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    const struct cached_block *cached = block_at(follower, now->at);
    if (!cached || cached->block.count || now->context.time == now->chunk->time)
        return cached;
    set_moment(follower, now->chunk->time > now->context.time ? now->chunk->time : UNKNOWN);
    cached = block_at(follower, now->at);
    if (cached && !cached->block.count)
        follower_update_context(follower);
    return cached;
}

const struct straight_run *follower_find_missing_block(struct follower *follower)
{
    const struct cached_block *cached = follower_search_block(follower);
    if (cached && cached->block.count)
        return &cached->block;
    if (follower->now.at.isa == ISA_OTHER)
        follow_gap(follower, GAP_UNSUPPORTED);
    else if (cached && cached->has_bytes)
        follow_gap(follower, GAP_MISMATCH);
    else
        follower_end_segment(follower, (struct gap_key){GAP_MISSING_CODE, cached ? cached->owner : NULL});
    return NULL;
}

void follow_atoms(struct follower *follower, uint32_t taken, unsigned count)
{
    for (const struct straight_run *block; count && (block = current_block(follower));) {
        bool is_taken = taken & 1;
        if (block->waypoint.passage != PASSAGE_NONE) {
            taken >>= 1;
            count--;
        }
        finish_block(follower, block, is_taken);
    }
}

void follow_atom(struct follower *follower, bool is_taken)
{
    follow_atoms(follower, is_taken, 1);
}

void follow_instruction(struct follower *follower, bool has_passed)
{
    const struct straight_run *block = current_block(follower);
    if (block && follower->now.walked_count + 1 >= block->count)
        finish_block(follower, block, has_passed);
    else if (block)
        walk_one(&follower->now, block);
}

void follow_up_to(struct follower *follower, uint64_t address, bool is_included)
{
    struct stream_state *now = &follower->now;
    if (now->whereabouts == WHEREABOUTS_AFTER_EXCEPTION)
        follow_gap(follower, GAP_SWITCHED_OFF);
    if (!follower_find_whereabouts(follower))
        return;
    if (address - now->walked > LONGEST_WALK && current_block(follower))
        follow_gap(follower, GAP_MISMATCH);
    for (const struct straight_run *block; now->walked < address + is_included && (block = current_block(follower));) {
        if (now->walked_count + 1 < block->count)
            walk_one(now, block);
        else if (block->waypoint.passage == PASSAGE_NONE)
            finish_block(follower, block, false);
        else
            follow_gap(follower, GAP_MISMATCH);
    }
    if (now->whereabouts == WHEREABOUTS_KNOWN && !is_included && now->walked != address)
        follow_gap(follower, GAP_MISMATCH);
}

void follow_source(struct follower *follower, struct code_point source)
{
    struct stream_state *now = &follower->now;
    const struct straight_run *block = current_block(follower);
    for (unsigned left = FARTHEST_SOURCE; left && block && block->last < source.address; left--) {
        finish_block(follower, block, false);
        block = current_block(follower);
    }
    if (block && block->last != source.address)
        follow_gap(follower, GAP_MISMATCH);
    if (now->whereabouts != WHEREABOUTS_KNOWN)
        follow_address(follower, source);
    follow_atom(follower, true);
}

void follow_count(struct follower *follower, uint64_t count, struct code_point end)
{
    const struct straight_run *block = current_block(follower);
    if (block && count == block->count)
        finish_block(follower, block, end.address != block->next || block->waypoint.is_always_taken);
    else if (block && count && count < block->count)
        follow_up_to(follower, end.address, false);
    else if (block)
        follow_gap(follower, GAP_UNSUPPORTED);
    follow_address(follower, end);
}

void follow_exception(struct follower *follower, enum branch_kind kind, bool is_call)
{
    struct stream_state *now = &follower->now;
    if (!follower_find_whereabouts(follower))
        return;
    struct trace_step *step = add_walked_step(follower);
    if (step && is_call) {
        struct bytes last = {step->code + (step->last - step->start), step->next - step->last};
        kind = is_system_call(last, now->at.isa) ? BRANCH_SYSCALL : BRANCH_INT;
    } else {
        step = add_step(follower, &(struct straight_run){0}, now->at.address, now->at.address, 0);
    }
    if (!step)
        return;
    step->kind = kind;
    confirm_steps(follower);
    unsigned top = ++now->exception_top % EXCEPTION_STACK_SIZE;
    now->exceptions[top].return_address = step->next;
    now->exceptions[top].is_system_call = kind == BRANCH_SYSCALL;
    now->whereabouts = WHEREABOUTS_AFTER_EXCEPTION;
}

void follow_context(struct follower *follower, int level, int64_t context_id)
{
    struct stream_state *now = &follower->now;
    // With the host at EL2, EL1 is a guest's kernel, and EL0 belongs to whichever ran last.
    bool is_host_at_el2 = now->unit->thread_id == THREAD_ID_IN_VMID;
    if (level > 0)
        now->is_in_guest = is_host_at_el2 && level == 1;
    enum mode mode = level < 0          ? MODE_UNKNOWN
                     : level == 3       ? MODE_HYPERVISOR
                     : now->is_in_guest ? (level ? MODE_GUEST_KERNEL : MODE_GUEST_USER)
                                        : (level ? MODE_KERNEL : MODE_USER);
    if (mode == now->context.mode && (context_id == UNKNOWN || context_id == now->context_id))
        return;
    add_walked_step(follower);
    now->context.mode = mode;
    now->context_id = context_id == UNKNOWN ? now->context_id : context_id;
    follower_update_context(follower);
}

// Times never go back. In a chunk that is one whole fragment they never pass that of its record either, if the clocks
// agree at the start. Filters rely on both.
bool follow_time(struct follower *follower, uint64_t ticks)
{
    struct stream_state *now = &follower->now;
    int64_t time = follower->trace->has_timestamps ? trace_time_of_ticks(follower->trace, ticks) : UNKNOWN;
    if (time < 0)
        return false;
    if (now->context.time == UNKNOWN) {
        if (time <= now->chunk->time && follower->trace->decoder->cutting == CUT_AT_FRAGMENTS)
            now->latest_time = now->chunk->time;
        vector_each (step, &follower->steps)
            step->context.time = step->start_time = time;
    }
    time = time > now->latest_time ? now->latest_time : time;
    if (time <= now->context.time)
        return false;
    if (now->is_in_segment || now->start_time == UNKNOWN)
        now->start_time = time;
    now->context.time = time;
    follower_update_context(follower);
    return true;
}

void follow_timestamp(struct follower *follower, uint64_t ticks)
{
    if (follower->trace->has_timestamps)
        add_walked_step(follower);
    if (follow_time(follower, ticks) && follower->now.is_in_segment)
        vector_last(&follower->steps)->context.time = follower->now.context.time;
    follower->now.start_time = follower->now.context.time;
}

void follow_cycles(struct follower *follower, uint32_t cycles)
{
    if (follower->now.is_in_segment)
        vector_last(&follower->steps)->cycles += cycles;
}
