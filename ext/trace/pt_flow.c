#include "trace/pt_flow.h"

enum { SHORT_TNT_SIZE = 6, LONG_TNT_SIZE = 47 };

static const struct pt_settings *settings_of(const struct follower *follower)
{
    return &follower->trace->units.pt;
}

// UNKNOWN if the packet has none.
static int64_t take_address(struct pt_flow *flow, const struct pt_packet_ip *packet)
{
    switch (packet->ipc) {
    case pt_ipc_update_16: flow->last_ip = (flow->last_ip & ~low_bits(16)) | packet->ip; break;
    case pt_ipc_update_32: flow->last_ip = (flow->last_ip & ~low_bits(32)) | packet->ip; break;
    case pt_ipc_update_48: flow->last_ip = (flow->last_ip & ~low_bits(48)) | packet->ip; break;
    case pt_ipc_sext_48: flow->last_ip = sign_extend(packet->ip, 48); break;
    case pt_ipc_full: flow->last_ip = packet->ip; break;
    default: return UNKNOWN;
    }
    return (int64_t)flow->last_ip;
}

static struct code_point point_at(const struct pt_flow *flow, int64_t ip)
{
    return (struct code_point){ip, flow->has_mode ? flow->isa : ISA_X86_64};
}

static bool has_news_of_time(const struct pt_flow *flow)
{
    return flow->clock.ticks != flow->told_ticks || flow->untold_cycles;
}

// Packets of time come before the packet whose time they tell. So this follows the step that the latter made.
static void tell_time(struct pt_flow *flow, struct follower *follower)
{
    if (flow->untold_cycles)
        follow_cycles(follower, flow->untold_cycles < UINT32_MAX ? flow->untold_cycles : UINT32_MAX);
    if (flow->clock.ticks != flow->told_ticks)
        follow_timestamp(follower, flow->clock.ticks);
    flow->told_ticks = flow->clock.ticks;
    flow->untold_cycles = 0;
}

// Ends the segment, and forgets the packets that waited for others.
static void break_off(struct pt_flow *flow, struct follower *follower, enum gap_cause cause)
{
    if (cause == GAP_SWITCHED_OFF)
        follow_switch_off(follower);
    else
        follow_gap(follower, cause);
    flow->interrupt = BRANCH_NONE;
    flow->choice_count = 0;
}

static void switch_off(struct pt_flow *flow, struct follower *follower, enum gap_cause cause)
{
    break_off(flow, follower, cause);
    flow->is_on = false;
    flow->next_fup = FUP_OF_INTERRUPT;
}

static void lose_sync(struct pt_flow *flow, struct follower *follower)
{
    switch_off(flow, follower, flow->sync == PT_AT_START ? GAP_LOST_START : GAP_DAMAGE);
    flow->sync = PT_UNSYNCED;
}

// For a packet that cannot come while a TIP is due.
static void expect_no_tip(struct pt_flow *flow, struct follower *follower)
{
    if (flow->interrupt || flow->choice_count)
        break_off(flow, follower, GAP_MISMATCH);
}

// Whether there is a path to follow. Of a guest's code, nothing is known.
static bool is_followed(const struct pt_flow *flow, const struct follower *follower)
{
    return flow->is_on && !flow->is_in_guest && settings_of(follower)->has_choices;
}

static void switch_on(struct pt_flow *flow, struct follower *follower)
{
    flow->is_on = settings_of(follower)->has_branches;
    flow->has_overflowed = false;
    flow->untold_cycles = 0;
    tell_time(flow, follower);
    if (flow->is_on && !is_followed(flow, follower))
        follow_gap(follower, flow->is_in_guest ? GAP_GUEST : GAP_UNSUPPORTED);
}

// For a packet that cannot come while trace is off. By erratum SKD010, the FUP after an overflow may be missing.
static void expect_on(struct pt_flow *flow, struct follower *follower)
{
    if (flow->is_on)
        return;
    if (!flow->has_overflowed)
        follow_gap(follower, GAP_MISMATCH);
    switch_on(flow, follower);
}

static void follow_waiting_choices(struct pt_flow *flow, struct follower *follower)
{
    if (has_news_of_time(flow)) {
        bool waits = follow_choices(follower, flow->choices >> (flow->choice_count - 1), 1);
        tell_time(flow, follower);
        if (waits)
            return;
        flow->choice_count--;
    }
    flow->choice_count = follow_choices(follower, flow->choices, flow->choice_count);
}

// A processor may hold back TIPs until the TNT that it is filling is full. They then follow it, in their order.
static void take_tnt(struct pt_flow *flow, struct follower *follower, const struct pt_packet_tnt *packet)
{
    expect_on(flow, follower);
    if (!is_followed(flow, follower) || !packet->bit_size)
        return;
    expect_no_tip(flow, follower);
    flow->choices = packet->payload;
    flow->choice_count = packet->bit_size;
    flow->follows_full_tnt = packet->bit_size == SHORT_TNT_SIZE || packet->bit_size == LONG_TNT_SIZE;
    follow_waiting_choices(flow, follower);
}

static void take_interrupt(struct pt_flow *flow, struct follower *follower, bool has_target)
{
    // perf's names.
    if (flow->interrupt == BRANCH_HW_INT && !has_target)
        flow->interrupt = BRANCH_ASYNC;
    if (flow->interrupt)
        follow_interrupt(follower, flow->interrupt);
    flow->interrupt = BRANCH_NONE;
}

// Follows the branch or the interrupt that leads out of sight.
static void leave(struct pt_flow *flow, struct follower *follower, int64_t target)
{
    if (flow->choice_count)
        break_off(flow, follower, GAP_MISMATCH);
    take_interrupt(flow, follower, target != UNKNOWN);
    follow_stop(follower, target);
    tell_time(flow, follower);
}

// What ran after a deferred TIP is in the TNT before it, so a follower that is lost cannot start there. The TIP of a
// return is never deferred: it sends out a TNT that is not full, and leads to just after a call. So may that of a call,
// if the function before its target ends in one that does not return; but compilers align functions.
static bool may_be_too_late(const struct pt_flow *flow, struct follower *follower, int64_t target)
{
    enum { FUNCTION_ALIGNMENT = 16 };
    if (!flow->defers_tips || follower->now.whereabouts != WHEREABOUTS_LOST)
        return false;
    return flow->follows_full_tnt || target % FUNCTION_ALIGNMENT == 0 ||
           !follower_sees_call_before(follower, point_at(flow, target));
}

static void take_tip(struct pt_flow *flow, struct follower *follower, int64_t target)
{
    expect_on(flow, follower);
    if (target == UNKNOWN || !is_followed(flow, follower)) {
        bool was_followed = follower->now.whereabouts != WHEREABOUTS_LOST;
        leave(flow, follower, UNKNOWN);
        if (was_followed)
            break_off(flow, follower, flow->is_in_guest ? GAP_GUEST : GAP_UNSUPPORTED);
        return;
    }
    // A follower that has gone astray may think that it sees this where it is not so.
    flow->defers_tips = (flow->defers_tips || flow->choice_count) && !follower->now.is_astray;
    if (may_be_too_late(flow, follower, target))
        return;
    take_interrupt(flow, follower, true);
    follow_target(follower, point_at(flow, target));
    if (has_news_of_time(flow))
        tell_time(flow, follower);
    if (flow->choice_count)
        follow_waiting_choices(flow, follower);
}

// Most processors have the erratum BDM70: a PSB just before this packet has already said that trace is on.
static void take_pge(struct pt_flow *flow, struct follower *follower, int64_t ip)
{
    flow->sync = PT_SYNCED;
    flow->has_synchronized = true;
    switch_off(flow, follower, GAP_SWITCHED_OFF);
    switch_on(flow, follower);
    if (ip != UNKNOWN && is_followed(flow, follower))
        follow_start(follower, point_at(flow, ip));
}

static void take_pgd(struct pt_flow *flow, struct follower *follower, int64_t target)
{
    leave(flow, follower, flow->is_in_guest ? UNKNOWN : target);
    switch_off(flow, follower, GAP_SWITCHED_OFF);
}

static void add_write(struct pt_flow *flow, struct follower *follower, int64_t ip, trace_writes *writes)
{
    const struct trace_step *step = follow_write(follower);
    tell_time(flow, follower);
    struct trace_write write = {UNKNOWN, ip, flow->write.payload, pt_ptw_size(flow->write.plc), follower->now.context};
    if (step) {
        write.id = step_last_id(step);
        write.ip = (int64_t)step->last;
    }
    if (!flow->is_in_guest)
        (void)vector_push(writes, write);
}

static void take_fup(struct pt_flow *flow, struct follower *follower, int64_t ip, trace_writes *writes)
{
    enum pt_fup meaning = flow->next_fup;
    flow->next_fup = FUP_OF_INTERRUPT;
    // After an overflow, it says where trace goes on.
    if (flow->has_overflowed && ip != UNKNOWN && meaning != FUP_OF_WRITE) {
        switch_on(flow, follower);
        meaning = meaning == FUP_OF_ABORT ? FUP_OF_ABORT : FUP_OF_PLACE;
    }
    if (ip != UNKNOWN && is_followed(flow, follower)) {
        expect_no_tip(flow, follower);
        follow_to(follower, point_at(flow, ip), flow->clock.ticks);
        if (meaning == FUP_OF_INTERRUPT)
            flow->interrupt = BRANCH_HW_INT;
        if (meaning == FUP_OF_ABORT)
            flow->interrupt = BRANCH_TX_ABORT;
    }
    if (meaning == FUP_OF_WRITE)
        add_write(flow, follower, ip, writes);
}

static void take_mode(struct pt_flow *flow, const struct pt_packet_mode *packet)
{
    if (packet->leaf == pt_mol_tsx) {
        flow->next_fup = packet->bits.tsx.abrt ? FUP_OF_ABORT : FUP_OF_PLACE;
        return;
    }
    flow->has_mode = true;
    flow->isa = packet->bits.exec.csd ? ISA_X86_32 : ISA_X86_16;
    if (packet->bits.exec.csl)
        flow->isa = ISA_X86_64;
    // With event trace, it also tells of a change to the interrupt flag.
    flow->next_fup = FUP_OF_PLACE;
}

static void take_psb(struct pt_flow *flow)
{
    flow->sync = PT_IN_STATUS;
    flow->has_synchronized = true;
    flow->last_ip = 0;
    flow->status_ip = UNKNOWN;
    flow->is_in_guest = false;
}

// From here on, all is as it would be for a reader that started at this PSB.
static void take_psbend(struct pt_flow *flow, struct follower *follower)
{
    flow->sync = PT_SYNCED;
    flow->has_overflowed = false;
    flow->next_fup = FUP_OF_INTERRUPT;
    expect_no_tip(flow, follower);
    if (flow->status_ip == UNKNOWN)
        switch_off(flow, follower, GAP_SWITCHED_OFF);
    else if (!flow->is_on)
        switch_on(flow, follower);
    if (is_followed(flow, follower))
        follow_to(follower, point_at(flow, flow->status_ip), flow->clock.ticks);
    follow_empty_return_stack(follower);
}

// An overflow also ends a PSB's packets.
static void take_overflow(struct pt_flow *flow, struct follower *follower)
{
    switch_off(flow, follower, GAP_OVERFLOW);
    flow->sync = PT_SYNCED;
    flow->has_overflowed = true;
}

// A guest's counter is offset from the host's. And away from a PSB, a leap of many minutes is taken for damage.
static void take_tsc(struct pt_flow *flow, const struct trace *trace, uint64_t counter)
{
    enum { LEAP_BITS = 42 };
    uint64_t leap = llabs(sign_extend(counter - flow->clock.ticks, 56));
    if (!flow->is_in_guest && (flow->sync != PT_SYNCED || !flow->clock.ticks || !(leap >> LEAP_BITS)))
        pt_clock_take_tsc(&flow->clock, counter, trace->reference_ticks);
}

// These may come anywhere, even between packets that belong together. False for any other.
static bool take_timing(struct pt_flow *flow, const struct follower *follower, const struct pt_packet *packet)
{
    const struct pt_settings *settings = settings_of(follower);
    const __auto_type payload = &packet->payload;
    bool follows_cyc = flow->follows_cyc;
    flow->follows_cyc = packet->type == ppt_cyc;
    switch (packet->type) {
    case ppt_tsc: take_tsc(flow, follower->trace, payload->tsc.tsc); return true;
    case ppt_tma: pt_clock_take_tma(&flow->clock, settings, payload->tma.ctc, payload->tma.fc); return true;
    case ppt_mtc: pt_clock_take_mtc(&flow->clock, settings, payload->mtc.ctc, follows_cyc); return true;
    case ppt_cbr: pt_clock_take_cbr(&flow->clock, payload->cbr.ratio); return true;
    case ppt_cyc:
        pt_clock_take_cyc(&flow->clock, settings, payload->cyc.value);
        flow->untold_cycles += payload->cyc.value;
        return true;
    default: return false;
    }
}

// When the kernel switches trace on again after a loss, the processor tells the time, the mode and a whole address.
static bool may_start_stretch(const struct pt_flow *flow, const struct pt_packet *packet)
{
    if (packet->type != ppt_tip_pge)
        return packet->type == ppt_psb || packet->type == ppt_mode || packet->type == ppt_pip;
    return flow->has_mode && (packet->payload.ip.ipc == pt_ipc_sext_48 || packet->payload.ip.ipc == pt_ipc_full);
}

static bool may_be_in_status(enum pt_packet_type type)
{
    return type == ppt_fup || type == ppt_mode || type == ppt_pip || type == ppt_vmcs || type == ppt_mnt ||
           type == ppt_psbend || type == ppt_psb || type == ppt_ovf || type == ppt_stop;
}

static bool is_in_place(const struct pt_flow *flow, const struct pt_packet *packet)
{
    switch (flow->sync) {
    case PT_AT_START: return may_start_stretch(flow, packet);
    case PT_IN_STATUS: return may_be_in_status(packet->type);
    default: return true;
    }
}

void pt_flow_take(struct pt_flow *flow, struct follower *follower, const struct pt_packet *packet, trace_writes *writes)
{
    const __auto_type payload = &packet->payload;
    if (packet->type == ppt_pad || take_timing(flow, follower, packet))
        return;
    if (!is_in_place(flow, packet)) {
        lose_sync(flow, follower);
        return;
    }
    if (packet->type != ppt_fup)
        flow->next_fup = FUP_OF_INTERRUPT;
    switch (packet->type) {
    case ppt_tnt_8:
    case ppt_tnt_64: take_tnt(flow, follower, &payload->tnt); break;
    case ppt_tip: take_tip(flow, follower, take_address(flow, &payload->ip)); break;
    case ppt_tip_pge: take_pge(flow, follower, take_address(flow, &payload->ip)); break;
    case ppt_tip_pgd: take_pgd(flow, follower, take_address(flow, &payload->ip)); break;
    case ppt_fup:
        if (flow->sync == PT_IN_STATUS)
            flow->status_ip = take_address(flow, &payload->ip);
        else
            take_fup(flow, follower, take_address(flow, &payload->ip), writes);
        break;
    case ppt_ptw:
        flow->write = payload->ptw;
        if (payload->ptw.ip)
            flow->next_fup = FUP_OF_WRITE;
        else
            add_write(flow, follower, UNKNOWN, writes);
        break;
    case ppt_exstop: flow->next_fup = payload->exstop.ip ? FUP_OF_PLACE : FUP_OF_INTERRUPT; break;
    case ppt_mode: take_mode(flow, &payload->mode); break;
    case ppt_pip: flow->is_in_guest = payload->pip.nr; break;
    case ppt_psb: take_psb(flow); break;
    case ppt_psbend:
        if (flow->sync == PT_IN_STATUS)
            take_psbend(flow, follower);
        break;
    case ppt_ovf: take_overflow(flow, follower); break;
    case ppt_stop: switch_off(flow, follower, GAP_SWITCHED_OFF); break;
    case ppt_invalid:
    case ppt_unknown: lose_sync(flow, follower); break;
    default: break;
    }
}

void pt_flow_end(struct pt_flow *flow, struct follower *follower)
{
    switch_off(flow, follower, GAP_SWITCHED_OFF);
    flow->sync = PT_UNSYNCED;
}
