// The protocols of 32-bit processors: ETMv3 reports on every instruction, PTM on waypoints. They share the rest.
#include "trace/protocols.h"

enum { ADDRESS_SPACE_ID_BITS = 8 }; // Linux keeps the thread's id above these in CONTEXTIDR

static struct code_point code_point_of(ocsd_pkt_vaddr address, ocsd_isa isa)
{
    return (struct code_point){(uint32_t)address.val, isa == ocsd_isa_arm      ? ISA_A32
                                                      : isa == ocsd_isa_thumb2 ? ISA_T32
                                                                               : ISA_OTHER};
}

static void take_exception(struct follower *follower, unsigned number)
{
    enum { DEBUG_HALT = 1, SMC = 2, HYP = 3, ASYNC_ABORT = 4, RESET = 8, SVC = 10, IRQ = 14, FIQ = 15 };
    enum branch_kind kind = BRANCH_INT;
    if (number == IRQ || number == FIQ)
        kind = BRANCH_HW_INT;
    else if (number == DEBUG_HALT || number == ASYNC_ABORT || number == RESET)
        kind = BRANCH_ASYNC;
    else if (number == SVC)
        kind = BRANCH_SYSCALL;
    follow_exception(follower, kind, number == SVC || number == SMC || number == HYP);
}

static void take_context_id(struct follower *follower, uint32_t context_id)
{
    if (follower->now.unit->thread_id != THREAD_ID_NONE)
        follow_context(follower, -1, context_id >> ADDRESS_SPACE_ID_BITS);
}

static void take_sync_point(struct protocol_state *state, struct follower *follower, ocsd_iSync_reason reason)
{
    if (reason != iSync_Periodic)
        follow_gap(follower, reason == iSync_TraceRestartAfterOverflow ? GAP_OVERFLOW : GAP_SWITCHED_OFF);
    state->sync = SYNC_FULL;
}

static bool is_in_sync(struct protocol_state *state, bool is_alignment, bool is_sync_point)
{
    if (is_alignment && state->sync == SYNC_NONE)
        state->sync = SYNC_ALIGNED;
    return state->sync == SYNC_FULL || (state->sync == SYNC_ALIGNED && is_sync_point);
}

void etmv3_release(struct protocol_state *state, struct follower *follower)
{
    if (state->has_held_element)
        follow_instruction(follower, state->held.is_taken);
    state->has_held_element = false;
}

bool etmv3_follow(struct protocol_state *state, struct follower *follower, const ocsd_etmv3_pkt *packet)
{
    bool is_sync_point = packet->type == ETM3_PKT_I_SYNC || packet->type == ETM3_PKT_I_SYNC_CYCLE;
    if (!is_in_sync(state, packet->type == ETM3_PKT_A_SYNC, is_sync_point))
        return true;
    if (packet->type == ETM3_PKT_BRANCH_ADDRESS && packet->exception.bits.cancel)
        state->has_held_element = false;
    if (packet->type != ETM3_PKT_EXCEPTION_EXIT)
        etmv3_release(state, follower);
    switch (packet->type) {
    case ETM3_PKT_P_HDR:
        for (uint32_t left = packet->atom.num, passed = packet->atom.En_bits; left; left--, passed >>= 1) {
            etmv3_release(state, follower);
            state->has_held_element = true;
            state->held.is_taken = passed & 1;
        }
        follow_cycles(follower, bits(follower->now.unit->control, 12, 1) ? packet->cycle_count : 0);
        return true;
    case ETM3_PKT_BRANCH_ADDRESS:
        if (packet->exception.bits.present && packet->exception.number)
            take_exception(follower, packet->exception.number);
        follow_address(follower, code_point_of(packet->addr, packet->curr_isa));
        return true;
    case ETM3_PKT_I_SYNC:
    case ETM3_PKT_I_SYNC_CYCLE:
        take_sync_point(state, follower, packet->isync_info.reason);
        if (packet->context.updated_c)
            take_context_id(follower, packet->context.ctxtID);
        if (!packet->isync_info.no_address)
            follow_address(
                follower,
                code_point_of(packet->isync_info.has_LSipAddress ? packet->data.addr : packet->addr, packet->curr_isa));
        return true;
    case ETM3_PKT_CONTEXT_ID: take_context_id(follower, packet->context.ctxtID); return true;
    case ETM3_PKT_CYCLE_COUNT: follow_cycles(follower, packet->cycle_count); return true;
    default: return packet->type != ETM3_PKT_NOTSYNC && packet->type < ETM3_PKT_BAD_SEQUENCE;
    }
}

bool ptm_follow(struct protocol_state *state, struct follower *follower, const ocsd_ptm_pkt *packet)
{
    if (!is_in_sync(state, packet->type == PTM_PKT_A_SYNC, packet->type == PTM_PKT_I_SYNC))
        return true;
    struct code_point point = code_point_of(packet->addr, packet->curr_isa);
    switch (packet->type) {
    case PTM_PKT_ATOM:
        for (uint32_t left = packet->atom.num, taken = packet->atom.En_bits; left; left--, taken >>= 1)
            follow_atom(follower, taken & 1);
        follow_implied_return(follower);
        break;
    case PTM_PKT_BRANCH_ADDRESS:
        if (packet->exception.bits.present && packet->exception.number)
            take_exception(follower, packet->exception.number);
        else
            follow_atom(follower, true);
        follow_address(follower, point);
        break;
    case PTM_PKT_I_SYNC:
        take_sync_point(state, follower, packet->i_sync_reason);
        if (packet->context.updated_c)
            take_context_id(follower, packet->context.ctxtID);
        follow_address(follower, point);
        follow_empty_return_stack(follower);
        return true;
    case PTM_PKT_WPOINT_UPDATE: follow_up_to(follower, point.address, true); return true;
    case PTM_PKT_CONTEXT_ID: take_context_id(follower, packet->context.ctxtID); return true;
    default: return packet->type < PTM_PKT_BAD_SEQUENCE;
    }
    follow_cycles(follower, packet->cc_valid ? packet->cycle_count : 0);
    return true;
}
