#include "dataflow/cause.h"

#include "timing.h"

enum { MOST_STEPS_TO_USE = 96 };

static struct timing timing_of(struct binary *binary, const struct flow_step *step)
{
    struct code code = binary_code(binary, step->address);
    return binary->arch->instructions->timing->describe(&code);
}

// They are kept with the binary's analysis, so that no later recording decodes the instruction again.
static struct step_traits traits_of(struct binary *binary, const struct flow_step *step)
{
    if (step->traits.is_known)
        return step->traits;
    struct timing timing = timing_of(binary, step);
    ((struct flow_step *)step)->traits = (struct step_traits){.is_known = true,
                                                              .is_slow = timing.is_slow,
                                                              .is_fence = timing.is_fence,
                                                              .is_repeated = timing.is_repeated,
                                                              .fuses_with_branch = timing.fuses_with_branch,
                                                              .is_idle = timing.is_idle,
                                                              .unmasks_within = timing.unmasks_within};
    return step->traits;
}

static struct cause cause_at(const struct flow_step *step)
{
    return (struct cause){CAUSE_INSTRUCTION, step};
}

static bool is_access(struct cause cause)
{
    return cause.kind == CAUSE_INSTRUCTION && cause.step->access;
}

// The top of the stack is always in the cache.
static bool may_miss(struct cause cause)
{
    return is_access(cause) && !cause.step->is_on_stack;
}

static bool is_without_access(struct cause cause)
{
    return cause.kind == CAUSE_NO_ACCESS || (cause.kind == CAUSE_INSTRUCTION && !cause.step->access);
}

// The step is then a stand-in, whose type says nothing of what ran.
static bool is_uncertain(const struct stop *stop, struct cause cause)
{
    return cause.kind == CAUSE_INSTRUCTION && binary_uncertain_site(stop->binary, cause.step->address);
}

// Whether SQL would show the same type and access for both.
static bool access_the_same(const struct stop *stop, const struct flow_step *a, const struct flow_step *b)
{
    const struct typing *first = analysis_type_at(stop->analysis, a->address, stop->task);
    const struct typing *second = analysis_type_at(stop->analysis, b->address, stop->task);
    if (!first || !second || a->access != b->access)
        return false;
    if (!first->type || !second->type)
        return a->is_on_stack && b->is_on_stack && same_text(first->type_reason, second->type_reason);
    return first->field && typing_hash(first) == typing_hash(second);
}

// What two candidates have in common, or else `disagreement`.
static struct cause agree(const struct stop *stop, struct cause a, struct cause b, enum cause_kind disagreement)
{
    if (a.kind == b.kind && a.step == b.step)
        return a;
    if (is_without_access(a) && is_without_access(b))
        return (struct cause){CAUSE_NO_ACCESS};
    if (is_uncertain(stop, a) || is_uncertain(stop, b))
        return (struct cause){disagreement};
    if (is_access(a) && is_access(b) && access_the_same(stop, a.step, b.step))
        return a;
    return (struct cause){disagreement};
}

// No interrupt comes between a fused pair, and a fence waits for the store before it.
struct cause cause_before_branch(struct binary *binary, const struct flow_step *from)
{
    bool has_one_way_in = from->edge_count == 1 && !from->edges->is_jump;
    if (!has_one_way_in || from->access || !from->edges->from->access)
        return cause_at(from);
    const struct flow_step *before = from->edges->from;
    if (from->branch_kind == BRANCH_JCC && traits_of(binary, before).fuses_with_branch)
        return cause_at(before);
    if (before->access == ACCESS_STORE && traits_of(binary, from).is_fence)
        return cause_at(before);
    return cause_at(from);
}

static struct cause cause_by_edge(const struct stop *stop, const struct flow_edge *edge)
{
    return is_return_edge(edge) ? (struct cause){CAUSE_CALLEE} : cause_before_branch(stop->binary, edge->from);
}

// A conditional branch leaves the flags as it found them, so sampled flags show whether it was taken.
static bool contradicts_sample(const struct stop *stop, const struct flow_edge *edge)
{
    if (stop->ran_on && (edge->is_jump || is_return_edge(edge)))
        return true;
    if (!stop->has_flags || edge->from->branch_kind != BRANCH_JCC || is_uncertain(stop, cause_at(edge->from)))
        return false;
    struct code code = binary_code(stop->binary, edge->from->address);
    enum branch_outcome outcome = stop->binary->arch->instructions->timing->outcome(&code, stop->flags);
    return outcome == outcome_of(!edge->is_jump);
}

static uint64_t samples_here(const struct stop *stop)
{
    return stop->samples_between(stop, stop->step->address, stop->step->address);
}

// Those in the block that an edge leaves, which show how much that way is used.
static uint64_t samples_on_way(const struct stop *stop, const struct flow_edge *edge)
{
    uint64_t block = edge->from->address - edge->from->block_offset;
    uint64_t samples = stop->samples_between(stop, block, edge->from->address);
    bool is_own_block = block == stop->step->address;
    return is_own_block ? samples - samples_here(stop) : samples;
}

// An instruction that cannot wait is followed by about as many samples as its block has. If far more lie here, they
// came by the way that can wait, provided that one is in use too.
static bool is_outweighed(const struct stop *stop, const struct flow_edge *quick, const struct flow_edge *waiting)
{
    enum { PILE_RATIO = 4, DISUSE_RATIO = 8 };
    // Samples gather at the head of a tight loop without any wait.
    if (quick->is_back_edge && !waiting->is_back_edge)
        return false;
    uint64_t here = samples_here(stop), on_way = samples_on_way(stop, quick);
    return here >= SMALLEST_PILE && here > PILE_RATIO * on_way &&
           on_way <= DISUSE_RATIO * samples_on_way(stop, waiting) && !traits_of(stop->binary, quick->from).is_slow;
}

// Of the possible edges whose cause may miss the cache, the most used; or NULL.
static const struct flow_edge *likeliest_waiting_edge(const struct stop *stop)
{
    const struct flow_edge *best = NULL;
    flow_each_edge (edge, stop->step) {
        if (contradicts_sample(stop, edge) || !may_miss(cause_by_edge(stop, edge)))
            continue;
        if (!best || samples_on_way(stop, edge) > samples_on_way(stop, best))
            best = edge;
    }
    return best;
}

static struct cause cause_if_after(const struct stop *stop)
{
    const struct flow_step *step = stop->step;
    const struct flow_edge *waiting = step->edge_count + step->is_entry > 1 ? likeliest_waiting_edge(stop) : NULL;
    struct cause cause = {CAUSE_SEVERAL_PATHS};
    bool has_candidate = waiting;
    if (waiting)
        cause = cause_by_edge(stop, waiting);
    flow_each_edge (edge, step) {
        struct cause candidate = cause_by_edge(stop, edge);
        if (contradicts_sample(stop, edge) || (waiting && !may_miss(candidate) && is_outweighed(stop, edge, waiting)))
            continue;
        cause = has_candidate ? agree(stop, cause, candidate, CAUSE_SEVERAL_PATHS) : candidate;
        has_candidate = true;
    }
    // A function that begins with a loop runs that far more often than it is entered.
    bool is_loop_pile = waiting && waiting->is_back_edge && samples_here(stop) >= SMALLEST_PILE;
    if (step->is_entry && !is_loop_pile)
        return (struct cause){has_candidate ? CAUSE_SEVERAL_PATHS : CAUSE_CALLER};
    return cause;
}

// A search backwards for the loads whose values an instruction is the first to need.
struct load_search {
    const struct stop *stop;
    unsigned steps_left;
    bool is_found;
    struct cause cause;
};

static void note_source(struct load_search *search, struct cause source)
{
    if (!search->is_found || (may_miss(source) && !may_miss(search->cause) && is_access(search->cause)))
        search->cause = source;
    else if (may_miss(source) || !may_miss(search->cause))
        search->cause = agree(search->stop, search->cause, source, CAUSE_SEVERAL_PATHS);
    search->is_found = true;
}

// `wanted` has the registers that nothing between `step` and the sample reads or writes.
static void search_loads(struct load_search *search, const struct flow_step *step, uint64_t wanted)
{
    const struct abi *abi = &search->stop->binary->arch->instructions->abi;
    flow_each_edge (edge, step) {
        if (!search->steps_left)
            return;
        search->steps_left--;
        if (is_return_edge(edge)) {
            if (wanted & general_bit(abi->results[0]))
                note_source(search, (struct cause){CAUSE_CALLEE});
            continue;
        }
        struct timing timing = timing_of(search->stop->binary, edge->from);
        if (timing.loads & wanted)
            note_source(search, cause_at(edge->from));
        uint64_t rest = wanted & ~(timing.reads | timing.writes);
        if (rest)
            search_loads(search, edge->from, rest);
    }
}

// False if the instruction is the first use of nothing.
static bool find_used_load(const struct stop *stop, struct cause *cause)
{
    struct load_search search = {stop, MOST_STEPS_TO_USE};
    uint64_t reads = timing_of(stop->binary, stop->step).reads;
    if (reads)
        search_loads(&search, stop->step, reads);
    *cause = search.cause;
    return search.is_found;
}

static struct cause cause_if_at_use(const struct stop *stop)
{
    struct cause cause;
    return find_used_load(stop, &cause) ? cause : cause_at(stop->step);
}

static bool follows_unmasking(const struct stop *stop, const struct flow_step *step, unsigned distance)
{
    enum { FARTHEST = 2 };
    flow_each_edge (edge, step) {
        struct step_traits traits = traits_of(stop->binary, edge->from);
        if (traits.unmasks_within >= distance)
            return true;
        bool goes_on = distance < FARTHEST && !traits.is_idle && !edge->from->branch_kind;
        if (goes_on && follows_unmasking(stop, edge->from, distance + 1))
            return true;
    }
    return false;
}

// Before Linux 5.13, no table says that a call through this member becomes `sti`.
static bool follows_patched_unmasking(const struct stop *stop)
{
    flow_each_edge (edge, stop->step) {
        if (!is_return_edge(edge) || edge->from->access != ACCESS_LOAD)
            continue;
        const struct typing *typing = analysis_type_at(stop->analysis, edge->from->address, stop->task);
        if (typing && same_text(typing->type, "struct paravirt_patch_template") && typing->field &&
            starts_with(typing->field, "irq.irq_enable"))
            return true;
    }
    return false;
}

static bool was_masked(const struct stop *stop)
{
    return stop->is_maskable && stop->binary->is_kernel &&
           (follows_unmasking(stop, stop->step, 1) || follows_patched_unmasking(stop));
}

bool stop_is_part_way(const struct stop *stop)
{
    const struct patch_site *site = binary_uncertain_site(stop->binary, stop->step->address);
    if (site && site->may_repeat)
        return true;
    return stop->step->access && traits_of(stop->binary, stop->step).is_repeated;
}

static struct cause cause_if(const struct stop *stop, unsigned one_stop)
{
    switch (one_stop) {
    case STOPS_ON: return cause_at(stop->step);
    case STOPS_AFTER: return cause_if_after(stop);
    default: return cause_if_at_use(stop);
    }
}

// An access is charged only if it is the single one among the candidates.
static struct cause cause_if_any(const struct stop *stop, unsigned stops)
{
    struct cause cause = {CAUSE_NO_ACCESS};
    for (unsigned one_stop = STOPS_ON; one_stop <= STOPS_AT_USE; one_stop *= 2) {
        if (!(stops & one_stop))
            continue;
        struct cause candidate = cause_if(stop, one_stop);
        if (candidate.kind == CAUSE_SEVERAL_PATHS)
            return candidate;
        if (is_access(candidate))
            cause = cause.kind == CAUSE_NO_ACCESS ? candidate : agree(stop, cause, candidate, CAUSE_SEVERAL_STOPS);
    }
    return cause;
}

struct cause cause_of_stop(const struct stop *stop, unsigned stops)
{
    if (was_masked(stop))
        return (struct cause){CAUSE_MASKED};
    if (stop_is_part_way(stop))
        return cause_at(stop->step);
    return __builtin_popcount(stops) == 1 ? cause_if(stop, stops) : cause_if_any(stop, stops);
}

void cause_prepare(const struct stop *stop)
{
    if (was_masked(stop))
        return;
    if (stop_is_part_way(stop)) {
        analysis_type_at(stop->analysis, stop->step->address, stop->task);
        return;
    }
    flow_each_edge (edge, stop->step) {
        struct cause cause = cause_by_edge(stop, edge);
        if (cause.step)
            analysis_type_at(stop->analysis, cause.step->address, stop->task);
    }
}

// A slow instruction, a call, or a branch that was mispredicted.
static bool has_other_explanation(const struct stop *stop)
{
    if (was_masked(stop) || stop_is_part_way(stop) || stop->step->is_entry ||
        traits_of(stop->binary, stop->step).is_slow)
        return true;
    bool is_loop_head = false, follows_branch = false;
    flow_each_edge (edge, stop->step) {
        if (traits_of(stop->binary, edge->from).is_slow)
            return true;
        is_loop_head |= edge->is_back_edge;
        follows_branch |= edge->from->branch_kind != BRANCH_NONE;
    }
    return follows_branch && !is_loop_head;
}

unsigned stops_that_explain(const struct stop *stop)
{
    if (has_other_explanation(stop))
        return 0;
    struct cause load;
    unsigned stops = 0;
    if (may_miss(cause_at(stop->step)))
        stops |= STOPS_ON;
    if (likeliest_waiting_edge(stop))
        stops |= STOPS_AFTER;
    if (find_used_load(stop, &load) && (may_miss(load) || load.kind == CAUSE_SEVERAL_PATHS))
        stops |= STOPS_AT_USE;
    return stops;
}
