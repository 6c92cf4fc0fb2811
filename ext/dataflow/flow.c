#include "dataflow/flow.h"

#include "dataflow/function.h"

struct flow_builder {
    const struct function *function;
    struct flow_step *steps;
    VECTOR(struct flow_edge) edges;
};

static void add_edge(struct flow_builder *builder, uint32_t from, uint32_t to)
{
    const struct step *source = &builder->function->steps.items[from];
    bool is_jump = source->branch_kind == BRANCH_JMP || to != from + 1;
    struct flow_edge edge = {&builder->steps[from], is_jump, step_dominates(builder->function, to, from)};
    if (vector_push(&builder->edges, edge))
        builder->steps[to].edge_count++;
}

// A block without instructions is the entry, which nothing precedes, or a jump table, which stands for its jumps.
static void add_block_edges(struct flow_builder *builder, const struct basic_block *block, uint32_t to)
{
    const struct function *function = builder->function;
    block_each_edge (index, function, block, PREDECESSORS) {
        const struct basic_block *from = &function->blocks.items[*index];
        if (*index > function->entry_block)
            add_block_edges(builder, from, to);
        else if (*index < function->entry_block && from->order) // padding never runs
            add_edge(builder, from->end - 1, to);
    }
}

struct flow_steps function_flow(const struct function *function, struct arena *arena)
{
    size_t count = function->steps.count;
    struct flow_builder builder = {function, arena_allocate(arena, count * sizeof *builder.steps)};
    (void)vector_reserve(&builder.edges, count + function->blocks.count);
    for (uint32_t i = 0; builder.steps && i < count; i++) {
        const struct step *step = &function->steps.items[i];
        const struct basic_block *block = &function->blocks.items[step->block];
        builder.steps[i] =
            (struct flow_step){step->address,
                               .block_offset = step->address - function->steps.items[block->first].address,
                               .access = step->access,
                               .branch_kind = step->branch_kind,
                               .is_entry = i == function->entry_step,
                               .is_on_stack = step->access && is_on_stack(function, step->place)};
        if (i == block->first)
            add_block_edges(&builder, block, i);
        else
            add_edge(&builder, i - 1, i);
    }
    const struct flow_edge *edges = arena_copy(arena, builder.edges.items, builder.edges.count * sizeof *edges);
    vector_free(&builder.edges);
    if (!builder.steps || memory_failed())
        return (struct flow_steps){0};
    for (size_t i = 0; i < count; i++) {
        builder.steps[i].edges = edges;
        edges += builder.steps[i].edge_count;
    }
    return (struct flow_steps){builder.steps, count};
}
