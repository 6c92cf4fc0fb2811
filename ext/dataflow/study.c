#include "dataflow/study.h"

#include "dataflow/analysis_state.h"
#include "dataflow/extent.h"
#include "dataflow/lineage_builder.h"

// A function's key is the address of its type, or else its entry with one of these below it.
enum { KEY_BY_SYMBOL = 1, KEY_UNDESCRIBED = 2, KEY_SHIFT = 2 };

// 0 if the source knows no function at the address.
static uint64_t described_key(struct analysis *analysis, uint64_t address)
{
    const struct type *function = analysis->store.source->function_at(&analysis->store, address);
    if (function)
        return function->is_assembly ? 0 : (uintptr_t)function;
    uint64_t start;
    int64_t this_adjustment;
    function = function_by_symbol(analysis, address, &start, &this_adjustment);
    return function && !function->is_assembly ? start << KEY_SHIFT | KEY_BY_SYMBOL : 0;
}

static uint64_t undescribed_key(struct analysis *analysis, uint64_t address)
{
    struct extent extent = {0};
    bool is_found = extent_without_debug_info(analysis->binary, address, &extent);
    vector_free(&extent.ranges);
    return is_found ? extent.entry << KEY_SHIFT | KEY_UNDESCRIBED : 0;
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
    if (is_described && function_verdicts(&function, &verdicts)) {
        study.verdicts.items = arena_copy(arena, verdicts.items, verdicts.count * sizeof *verdicts.items);
        study.verdicts.count = verdicts.count;
    }
    if (analysis->keeps_lineages && task_ok(analysis->store.task))
        study.lineage = function_lineage(&function, &verdicts);
    return study;
}

const struct study *analysis_study(struct analysis *analysis, uint64_t address, enum study_scope scope)
{
    uint64_t key = described_key(analysis, address);
    bool is_described = key;
    if (!key && scope == STUDY_ANY)
        key = undescribed_key(analysis, address);
    const struct study *kept = pointer_map_get(&analysis->functions, key);
    if (kept || !key)
        return kept;
    struct study study = make_study(analysis, address, is_described);
    kept = arena_copy(&analysis->store.arena, &study, sizeof study);
    return task_ok(analysis->store.task) && pointer_map_set(&analysis->functions, key, kept) ? kept : NULL;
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
        study->lineage = make_study(analysis, address, described_key(analysis, address)).lineage;
        study->has_sought_lineage = task_ok(task);
    }
    return study ? study->lineage : NULL;
}
