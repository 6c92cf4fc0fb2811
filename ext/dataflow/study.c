#include "dataflow/study.h"

#include "dataflow/analysis_state.h"
#include "dataflow/extent.h"
#include "dataflow/lineage_builder.h"

// Which study an address belongs to.
struct subject {
    uint64_t key;      // 0 if no function is known there
    bool is_described; // by the source of types
};

// Addresses have the same key only if they give the same function with the same extent, or the answers would depend on
// which of them was asked about first. Without DWARF, a function's cold part may know of the rest while the rest does
// not know of it, so each symbol has a study of its own.
static struct subject subject_at(struct analysis *analysis, uint64_t address)
{
    const struct type *function = analysis->store.source->function_at(&analysis->store, address);
    if (function && !function->is_assembly && !analysis->reads_btf)
        return (struct subject){(uintptr_t)function, true};
    uint64_t start;
    int64_t this_adjustment;
    if (!function)
        function = function_by_symbol(analysis, address, &start, &this_adjustment);
    bool is_described = function && !function->is_assembly;
    uint64_t origin = extent_origin(analysis->binary, address);
    if (!origin && !is_described)
        return (struct subject){0};
    return (struct subject){hash_mix(origin, (uintptr_t)function) | 1, is_described};
}

// Most accesses have only a reason, and most others have the same choice as one shortly before.
static const struct choice *shared_choice(struct analysis *analysis, struct choice choice)
{
    if (choice.reason)
        choice = (struct choice){.reason = choice.reason, .may_borrow = choice.may_borrow};
    size_t slot = map_hash(&choice, sizeof choice) % LENGTH(analysis->recent_choices);
    const struct choice **recent = &analysis->recent_choices[slot];
    if (!*recent || memcmp(*recent, &choice, sizeof choice) != 0)
        *recent = arena_copy(&analysis->store.arena, &choice, sizeof choice);
    return *recent;
}

static void keep_verdicts(struct analysis *analysis, const verdict_list *verdicts, struct study *study)
{
    struct kept_verdict *kept = arena_allocate(&analysis->store.arena, verdicts->count * sizeof *kept);
    for (size_t i = 0; kept && i < verdicts->count; i++)
        kept[i] = (struct kept_verdict){verdicts->items[i].address, shared_choice(analysis, verdicts->items[i].choice)};
    study->verdicts.items = kept;
    study->verdicts.count = memory_failed() ? 0 : verdicts->count;
}

static struct study make_study(struct analysis *analysis, uint64_t address, bool is_described)
{
    struct arena *arena = &analysis->store.arena;
    struct function function CLEANUP(function_free);
    struct study study = {.has_sought_lineage = analysis->keeps_lineages};
    if (!analysis_function_at(analysis, address, &function, analysis->store.task))
        return study;
    study.flow = function_flow(&function, arena);
    verdict_list verdicts AUTO_FREE = {0};
    if (is_described && function_verdicts(&function, &verdicts))
        keep_verdicts(analysis, &verdicts, &study);
    if (analysis->keeps_lineages && task_ok(analysis->store.task))
        study.lineage = function_lineage(&function, &verdicts);
    return study;
}

const struct study *analysis_study(struct analysis *analysis, uint64_t address, enum study_scope scope)
{
    struct subject subject = subject_at(analysis, address);
    if (!subject.key || (scope == STUDY_IF_DESCRIBED && !subject.is_described))
        return NULL;
    const struct study *kept = pointer_map_get(&analysis->functions, subject.key);
    if (kept)
        return kept;
    struct study study = make_study(analysis, address, subject.is_described);
    kept = arena_copy(&analysis->store.arena, &study, sizeof study);
    return task_ok(analysis->store.task) && pointer_map_set(&analysis->functions, subject.key, kept) ? kept : NULL;
}

struct flow_steps analysis_flow(struct analysis *analysis, uint64_t address, struct task *task)
{
    analysis_store(analysis, task);
    const struct study *study = analysis_study(analysis, address, STUDY_ANY);
    return study ? study->flow : (struct flow_steps){0};
}

const struct flow_step *analysis_flow_step(struct analysis *analysis, uint64_t address, struct task *task)
{
    struct flow_steps flow = analysis_flow(analysis, address, task);
    size_t count = vector_count_up_to(&flow, address, address);
    return count && flow.items[count - 1].address == address ? &flow.items[count - 1] : NULL;
}

void analysis_keep_lineages(struct analysis *analysis)
{
    analysis->keeps_lineages = true;
}

const struct lineage *analysis_lineage(struct analysis *analysis, uint64_t address, struct task *task)
{
    analysis_store(analysis, task);
    analysis_keep_lineages(analysis);
    struct study *study = (struct study *)analysis_study(analysis, address, STUDY_ANY);
    if (study && !study->has_sought_lineage) { // an earlier query made it
        study->lineage = make_study(analysis, address, subject_at(analysis, address).is_described).lineage;
        study->has_sought_lineage = task_ok(task);
    }
    return study ? study->lineage : NULL;
}
