#include "trace/follower.h"

enum { MOST_CACHED_BLOCKS = 1 << 19, FARTHEST_SOURCE = 1024, LONGEST_WALK = 1 << 18, MOST_HELD_STEPS = 1 << 12 };

static void set_moment(struct follower *follower, int64_t time)
{
    struct stream_state *now = &follower->now;
    now->context.pid = now->context.tid == now->chunk->tid ? now->chunk->pid : UNKNOWN;
    follower->host.identify(follower->host.context, &now->context, time, now->chunk->record_position);
    unsigned optional = (now->unit->waits_are_waypoints ? WAYPOINT_WAITS : 0) |
                        (now->unit->barriers_are_waypoints ? WAYPOINT_BARRIERS : 0);
    now->view = now->context.address_space << 8 | now->context.mode << 4 | optional << 2;
}

static int64_t current_thread(const struct follower *follower)
{
    const struct stream_state *now = &follower->now;
    int64_t tid = now->context_id;
    if (now->unit->thread_id == THREAD_ID_NONE && !now->chunk->is_per_thread && follower->trace->has_timestamps)
        tid = trace_thread_at(follower->trace, now->cpu, now->context.time);
    // No user thread has the id 0: such a kernel does not write ids.
    if (tid != UNKNOWN && (tid || (now->context.mode != MODE_USER && !now->chunk->is_per_thread)))
        return tid;
    return now->chunk->is_per_thread || now->chunk->cpu == now->cpu ? now->chunk->tid : UNKNOWN;
}

static void update_context(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    int64_t time = now->context.time == UNKNOWN ? now->chunk->time : now->context.time;
    now->context.tid = current_thread(follower);
    set_moment(follower, time);
    // In a PID namespace, the ids in the trace are not those of the records.
    if (!now->context.is_known && now->chunk->is_per_thread) {
        now->context.tid = now->chunk->tid;
        set_moment(follower, time);
    }
}

void follower_start(struct follower *follower, const struct trace_chunk *chunk, const struct trace_unit *unit,
                    unsigned share)
{
    int64_t first_id = chunk->first_id + (int64_t)(share * chunk->ids_per_unit);
    follower->steps.count = follower->confirmed = 0;
    follower->now = (struct stream_state){.chunk = chunk,
                                          .unit = unit,
                                          .cpu = chunk->is_framed ? unit->cpu : chunk->cpu,
                                          .next_id = first_id,
                                          .id_limit = first_id + (int64_t)chunk->ids_per_unit,
                                          .has_lost_trace = chunk->follows_loss,
                                          .context_id = UNKNOWN,
                                          .latest_time = INT64_MAX};
    follower->now.context.time = follower->trace->has_timestamps ? UNKNOWN : chunk->time;
    update_context(follower);
}

void follower_free(struct follower *follower)
{
    map_free(&follower->blocks);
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

static void confirm_steps(struct follower *follower)
{
    follower->confirmed = follower->steps.count;
    follower->now.is_astray = follower->now.has_new_target = false;
}

static __attribute__((noinline)) const struct cached_block *read_block(struct follower *follower, struct block_key key)
{
    struct stream_state *now = &follower->now;
    if (follower->blocks.count >= MOST_CACHED_BLOCKS) {
        map_free(&follower->blocks);
    }
    struct cached_block *cached = map_put(&follower->blocks, &key);
    if (cached) {
        struct trace_code code = follower->host.code(follower->host.context, &now->context, key.address);
        cached->block = straight_run_scan(code.bytes, key.address, bits(key.view, 0, 2), bits(key.view, 2, 2));
        cached->owner = code.owner;
        struct waypoint *waypoint = &cached->block.waypoint;
        if (code.is_unlinked && waypoint->passage == PASSAGE_DIRECT) {
            struct trace_code target = follower->host.code(follower->host.context, &now->context, waypoint->target);
            if (target.owner != code.owner || !target.bytes.size)
                waypoint->passage = PASSAGE_UNLINKED;
        }
    }
    return cached;
}

ALWAYS_INLINE const struct cached_block *block_at(struct follower *follower, struct code_point point)
{
    struct block_key key = {point.address, follower->now.view | point.isa};
    const struct cached_block *cached = map_get(&follower->blocks, &key);
    return cached ? cached : read_block(follower, key);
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

static unsigned size_at(const struct straight_run *block, uint64_t start, uint64_t address)
{
    return block->instruction_size((struct bytes){block->code + (address - start), block->next - address});
}

// Makes a step of the instructions that ran without reaching a waypoint.
static struct trace_step *add_walked_step(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    const struct cached_block *cached = now->walked_count ? block_at(follower, now->at) : NULL;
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

static bool returns_to_a_call(struct follower *follower, const struct trace_step *step)
{
    enum { CALL_SIZE = 4 };
    if (step->kind != BRANCH_RETURN)
        return false;
    const struct cached_block *before =
        block_at(follower, (struct code_point){step->target - CALL_SIZE, follower->now.at.isa});
    return before && before->block.count == 1 && before->block.waypoint.kind == BRANCH_CALL;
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

static void end_segment(struct follower *follower, enum gap_cause cause, void *owner)
{
    struct stream_state *now = &follower->now;
    bool is_loss = cause != GAP_SWITCHED_OFF && cause != GAP_MISSING_CODE;
    // Steps that set out from a doubtful address and lead nowhere are no better than those before them.
    if (cause == GAP_MISMATCH || cause == GAP_DAMAGE || (now->is_astray && cause == GAP_MISSING_CODE))
        drop_unconfirmed_steps(follower);
    add_walked_step(follower);
    if (follower->steps.count) {
        vector_last(&follower->steps)->ends = true;
        vector_last(&follower->steps)->precedes_loss |= is_loss;
    }
    follower->confirmed = follower->steps.count;
    trace_gaps_add(follower->gaps, cause, owner);
    now->is_astray = cause == GAP_MISMATCH || (now->is_astray && cause == GAP_MISSING_CODE);
    now->has_new_target = false;
    now->has_lost_trace |= is_loss;
    now->is_in_segment = false;
    now->whereabouts = WHEREABOUTS_LOST;
    now->walked_count = now->return_count = 0;
    now->pending_link.address = 0;
}

void follow_gap(struct follower *follower, enum gap_cause cause)
{
    end_segment(follower, cause, NULL);
}

static void push_return(struct stream_state *now, struct code_point point)
{
    now->returns[++now->return_top % RETURN_STACK_SIZE] = point;
    now->return_count += now->return_count < RETURN_STACK_SIZE;
}

void follow_empty_return_stack(struct follower *follower)
{
    follower->now.return_count = 0;
    follower->now.pending_link.address = 0;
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
        if (step->kind == BRANCH_IRET && returns_from_system_call(follower, point))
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
    if (now->whereabouts == WHEREABOUTS_AFTER_INDIRECT && now->return_count) {
        now->return_count--;
        go_to(follower, now->returns[now->return_top-- % RETURN_STACK_SIZE]);
    }
}

static __attribute__((noinline)) bool find_whereabouts(struct follower *follower)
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
static __attribute__((noinline)) const struct straight_run *find_missing_block(struct follower *follower)
{
    struct stream_state *now = &follower->now;
    if (now->context.time != now->chunk->time)
        set_moment(follower, now->chunk->time);
    const struct cached_block *cached = block_at(follower, now->at);
    if (cached && cached->block.count)
        return &cached->block;
    end_segment(follower, now->at.isa == ISA_OTHER ? GAP_UNSUPPORTED : GAP_MISSING_CODE, cached ? cached->owner : NULL);
    return NULL;
}

// The block that the program is in. If that is not known, the segment has ended.
ALWAYS_INLINE const struct straight_run *current_block(struct follower *follower)
{
    if (follower->now.whereabouts != WHEREABOUTS_KNOWN && !find_whereabouts(follower))
        return NULL;
    const struct cached_block *cached = block_at(follower, follower->now.at);
    return cached && cached->block.count ? &cached->block : find_missing_block(follower);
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

void follow_atom(struct follower *follower, bool is_taken)
{
    for (const struct straight_run *block; (block = current_block(follower));) {
        finish_block(follower, block, is_taken);
        if (block->waypoint.passage != PASSAGE_NONE)
            break;
    }
}

static void walk_one(struct stream_state *now, const struct straight_run *block)
{
    now->walked += size_at(block, now->at.address, now->walked);
    now->walked_count++;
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
    if (!find_whereabouts(follower))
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
    if (!find_whereabouts(follower))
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
    update_context(follower);
}

// Times never go back and, if the clocks agree at the start, never pass that of the chunk. Filters rely on both.
void follow_timestamp(struct follower *follower, uint64_t ticks)
{
    struct stream_state *now = &follower->now;
    int64_t time = follower->trace->has_timestamps ? trace_time_of_ticks(follower->trace, ticks) : UNKNOWN;
    if (time < 0)
        return;
    add_walked_step(follower);
    if (now->context.time == UNKNOWN) {
        if (time <= now->chunk->time)
            now->latest_time = now->chunk->time;
        vector_each (step, &follower->steps)
            step->context.time = time;
    }
    time = time > now->latest_time ? now->latest_time : time;
    if (time <= now->context.time)
        return;
    // A timestamp is that of the waypoint before it.
    if (now->is_in_segment)
        vector_last(&follower->steps)->context.time = time;
    now->context.time = time;
    update_context(follower);
}

void follow_cycles(struct follower *follower, uint32_t cycles)
{
    if (follower->now.is_in_segment)
        vector_last(&follower->steps)->cycles += cycles;
}
