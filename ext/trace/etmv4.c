// ETMv4, and ETE, which extends it.
#include "trace/protocols.h"

// Commit and cancel packets count the elements from ELEMENT_ATOM on.
enum element_type {
    ELEMENT_TIMESTAMP,
    ELEMENT_CYCLES,
    ELEMENT_TRACE_INFO,
    ELEMENT_TRACE_ON,
    ELEMENT_ADDRESS,
    ELEMENT_CONTEXT,
    ELEMENT_TRANSACTION_FAILURE,
    ELEMENT_ATOM,
    ELEMENT_EXCEPTION,
    ELEMENT_SOURCE,
    ELEMENT_COUNT,
    ELEMENT_UNSEEN,
};

enum { EXCEPTION_CALL = 2, ADDRESS_IS_ALSO_TARGET = 2, DEEPEST_SPECULATION = 255 };

static enum branch_kind exception_kind(unsigned number)
{
    enum { RESET = 0, DEBUG_HALT = 1, SYSTEM_ERROR = 4, IRQ = 14, FIQ = 15 };
    if (number == IRQ || number == FIQ)
        return BRANCH_HW_INT;
    return number == RESET || number == DEBUG_HALT || number == SYSTEM_ERROR ? BRANCH_ASYNC : BRANCH_INT;
}

static struct code_point code_point_of(const struct protocol_state *state, const struct element *element)
{
    if (state->is_64_bit)
        return (struct code_point){element->value, ISA_A64};
    return (struct code_point){(uint32_t)element->value, element->is_thumb ? ISA_T32 : ISA_A32};
}

static void apply_context(struct protocol_state *state, struct follower *follower, const struct element *element)
{
    struct stream_state *now = &follower->now;
    follow_context(follower, element->level, (int64_t)element->value);
    bool changes_width = element->is_64_bit != state->is_64_bit;
    state->has_context = true;
    state->is_64_bit = element->is_64_bit;
    // The address may have come first.
    if (changes_width && now->whereabouts == WHEREABOUTS_KNOWN)
        now->at.isa = code_point_of(state, element).isa;
}

static void apply(struct protocol_state *state, struct follower *follower, const struct element *element)
{
    if (element->type >= ELEMENT_ATOM && !state->has_context) {
        follow_gap(follower, GAP_SWITCHED_OFF);
        return;
    }
    struct code_point point = code_point_of(state, element);
    switch (element->type) {
    case ELEMENT_TIMESTAMP: follow_timestamp(follower, element->value); break;
    case ELEMENT_CYCLES: follow_cycles(follower, element->number); break;
    case ELEMENT_TRACE_INFO: follow_empty_return_stack(follower); break;
    case ELEMENT_TRACE_ON: follow_gap(follower, GAP_SWITCHED_OFF); break;
    case ELEMENT_ADDRESS: follow_address(follower, (struct code_point){element->value, point.isa}); break;
    case ELEMENT_CONTEXT: apply_context(state, follower, element); break;
    case ELEMENT_TRANSACTION_FAILURE: follow_exception(follower, BRANCH_TX_ABORT, false); break;
    case ELEMENT_ATOM: follow_atom(follower, element->is_taken); break;
    case ELEMENT_SOURCE: follow_source(follower, point); break;
    case ELEMENT_COUNT: follow_count(follower, element->number, point); break;
    case ELEMENT_EXCEPTION:
        if (element->is_taken)
            follow_address(follower, point);
        follow_up_to(follower, point.address, false);
        follow_exception(follower, exception_kind(element->number), element->number == EXCEPTION_CALL);
        break;
    default: break;
    }
}

static bool commit(struct protocol_state *state, struct follower *follower, uint32_t count)
{
    unsigned done = 0;
    for (; done < state->unsettled_count; done++) {
        const struct element *element = &state->unsettled[done];
        if (element->type >= ELEMENT_ATOM) {
            if (!count)
                break;
            count--;
            state->speculation_depth--;
        }
        apply(state, follower, element);
    }
    state->unsettled_count -= done;
    memmove(state->unsettled, state->unsettled + done, state->unsettled_count * sizeof *state->unsettled);
    return !count;
}

static void remove_element(struct protocol_state *state, unsigned index)
{
    state->speculation_depth -= state->unsettled[index].type >= ELEMENT_ATOM;
    memmove(state->unsettled + index, state->unsettled + index + 1,
            (--state->unsettled_count - index) * sizeof *state->unsettled);
}

static bool cancel(struct protocol_state *state, uint32_t count)
{
    for (unsigned index = state->unsettled_count; count && index--;) {
        count -= state->unsettled[index].type >= ELEMENT_ATOM;
        if (state->unsettled[index].type > ELEMENT_TRACE_INFO)
            remove_element(state, index);
    }
    return !count;
}

// The newest atom was wrong, and so is any address that followed from it.
static bool mispredict(struct protocol_state *state)
{
    for (unsigned index = state->unsettled_count; index--;) {
        struct element *element = &state->unsettled[index];
        if (element->type == ELEMENT_ATOM || element->type == ELEMENT_UNSEEN) {
            element->is_taken = !element->is_taken;
            return true;
        }
        if (element->type == ELEMENT_ADDRESS)
            remove_element(state, index);
    }
    return false;
}

static unsigned deepest_speculation(const struct follower *follower)
{
    return follower->now.unit->idr8 < DEEPEST_SPECULATION ? follower->now.unit->idr8 : DEEPEST_SPECULATION;
}

static bool add(struct protocol_state *state, struct follower *follower, struct element element)
{
    unsigned deepest = deepest_speculation(follower);
    if (!state->unsettled_count && (!deepest || element.type < ELEMENT_ATOM)) {
        apply(state, follower, &element);
        return true;
    }
    if (state->unsettled_count == MOST_UNSETTLED_ELEMENTS)
        return false;
    state->unsettled[state->unsettled_count++] = element;
    state->speculation_depth += element.type >= ELEMENT_ATOM;
    return state->speculation_depth <= deepest || commit(state, follower, 1);
}

static bool add_atoms(struct protocol_state *state, struct follower *follower, ocsd_pkt_atom atoms)
{
    if (state->has_context && !deepest_speculation(follower)) {
        follow_atoms(follower, atoms.En_bits, atoms.num);
        return !state->has_held_element;
    }
    for (uint32_t left = atoms.num, taken = atoms.En_bits; left; left--, taken >>= 1)
        if (!add(state, follower, (struct element){.type = ELEMENT_ATOM, .is_taken = taken & 1}))
            return false;
    return !state->has_held_element;
}

static bool add_context(struct protocol_state *state, struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    const etmv4_context_t *context = &packet->context;
    enum thread_id_source source = follower->now.unit->thread_id;
    int64_t id = source == THREAD_ID_IN_VMID && context->updated_v      ? context->VMID
                 : source == THREAD_ID_IN_CONTEXT && context->updated_c ? context->ctxtID
                                                                        : UNKNOWN;
    return !context->updated || add(state, follower,
                                    (struct element){.type = ELEMENT_CONTEXT,
                                                     .is_thumb = packet->v_addr_ISA,
                                                     .is_64_bit = context->SF,
                                                     .level = (int8_t)context->EL,
                                                     .value = id});
}

// Completes the element that waits for an address, or makes one of the given type.
static bool add_address(struct protocol_state *state, struct follower *follower, const ocsd_etmv4_i_pkt *packet,
                        enum element_type type)
{
    struct element element = state->has_held_element ? state->held : (struct element){.type = type};
    state->has_held_element = false;
    element.value = packet->v_addr.val;
    element.is_thumb = packet->v_addr_ISA;
    return add(state, follower, element);
}

static bool hold(struct protocol_state *state, struct element element)
{
    bool was_free = !state->has_held_element;
    state->held = element;
    state->has_held_element = true;
    return was_free;
}

static bool synchronize(struct protocol_state *state, struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    if (packet->type == ETM4_PKT_I_ASYNC)
        state->sync = SYNC_ALIGNED;
    if (packet->type != ETM4_PKT_I_TRACE_INFO || state->sync != SYNC_ALIGNED)
        return true;
    state->sync = SYNC_FULL;
    for (unsigned count = 0; count < packet->curr_spec_depth && count < deepest_speculation(follower); count++)
        add(state, follower, (struct element){.type = ELEMENT_UNSEEN});
    return true;
}

static bool lose_sync(struct protocol_state *state, struct follower *follower, enum gap_cause cause)
{
    follow_gap(follower, cause);
    protocol_reset(state);
    return true;
}

static bool add_cycles(struct protocol_state *state, struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    bool commits = deepest_speculation(follower) && !bits(follower->now.unit->idr0, 29, 1);
    return (!commits || commit(state, follower, packet->commit_elements)) &&
           add(state, follower, (struct element){.type = ELEMENT_CYCLES, .number = packet->cycle_count});
}

bool etmv4_follow(struct protocol_state *state, struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    if (state->sync != SYNC_FULL)
        return synchronize(state, follower, packet);
    switch (packet->type) {
    case ETM4_PKT_I_ATOM_F1:
    case ETM4_PKT_I_ATOM_F2:
    case ETM4_PKT_I_ATOM_F3:
    case ETM4_PKT_I_ATOM_F4:
    case ETM4_PKT_I_ATOM_F5:
    case ETM4_PKT_I_ATOM_F6: return add_atoms(state, follower, packet->atom);
    case ETM4_PKT_I_CTXT: return add_context(state, follower, packet);
    case ETM4_PKT_I_ADDR_CTXT_L_32IS0 ... ETM4_PKT_I_ADDR_CTXT_L_64IS1:
        return add_context(state, follower, packet) && add_address(state, follower, packet, ELEMENT_ADDRESS);
    case ETM4_PKT_I_ADDR_MATCH ... ETM4_PKT_I_ADDR_L_64IS1:
        return add_address(state, follower, packet, ELEMENT_ADDRESS);
    case ETE_PKT_I_SRC_ADDR_MATCH ... ETE_PKT_I_SRC_ADDR_L_64IS1:
        return add_address(state, follower, packet, ELEMENT_SOURCE);
    case ETM4_PKT_I_EXCEPT:
        return hold(state, (struct element){.type = ELEMENT_EXCEPTION,
                                            .is_taken = packet->exception_info.addr_interp == ADDRESS_IS_ALSO_TARGET,
                                            .number = packet->exception_info.exceptionType});
    case ETM4_PKT_I_Q:
        return hold(state, (struct element){.type = ELEMENT_COUNT,
                                            .number = packet->Q_pkt.count_present ? packet->Q_pkt.q_count : 0}) &&
               (!packet->Q_pkt.addr_present || add_address(state, follower, packet, ELEMENT_COUNT));
    case ETM4_PKT_I_TRACE_INFO: return add(state, follower, (struct element){.type = ELEMENT_TRACE_INFO});
    case ETE_PKT_I_PE_RESET:
    case ETM4_PKT_I_TRACE_ON: return add(state, follower, (struct element){.type = ELEMENT_TRACE_ON});
    case ETM4_PKT_I_TIMESTAMP:
        return add(state, follower, (struct element){.type = ELEMENT_TIMESTAMP, .value = packet->ts.timestamp});
    case ETM4_PKT_I_CCNT_F1:
    case ETM4_PKT_I_CCNT_F2:
    case ETM4_PKT_I_CCNT_F3: return add_cycles(state, follower, packet);
    case ETM4_PKT_I_COMMIT: return commit(state, follower, packet->commit_elements);
    case ETM4_PKT_I_CANCEL_F1: return cancel(state, packet->cancel_elements);
    case ETM4_PKT_I_CANCEL_F1_MISPRED:
    case ETM4_PKT_I_MISPREDICT:
    case ETM4_PKT_I_CANCEL_F2:
    case ETM4_PKT_I_CANCEL_F3:
        return add_atoms(state, follower, packet->atom) && cancel(state, packet->cancel_elements) && mispredict(state);
    case ETE_PKT_I_TRANS_ST:
        return bits(follower->now.unit->idr0, 30, 1) || add(state, follower, (struct element){.type = ELEMENT_UNSEEN});
    case ETE_PKT_I_TRANS_FAIL: return add(state, follower, (struct element){.type = ELEMENT_TRANSACTION_FAILURE});
    case ETM4_PKT_I_OVERFLOW: return lose_sync(state, follower, GAP_OVERFLOW);
    case ETM4_PKT_I_DISCARD: return lose_sync(state, follower, GAP_SWITCHED_OFF);
    case ETM4_PKT_I_ASYNC:
    case ETM4_PKT_I_IGNORE:
    case ETM4_PKT_I_EVENT:
    case ETM4_PKT_I_EXCEPT_RTN:
    case ETM4_PKT_I_FUNC_RET:
    case ETM4_PKT_I_INCOMPLETE_EOT:
    case ETE_PKT_I_TS_MARKER:
    case ETE_PKT_I_TRANS_COMMIT: return true;
    default: return false;
    }
}
