#include "dataflow/function.h"

enum { MOST_STEPS = 1 << 20 };

static bool decode_range(struct function *function, struct address_range range)
{
    const struct instruction_set *instructions = function->binary->arch->instructions;
    struct code code = binary_code(function->binary, range.low);
    struct lifted lifted;
    while (code.address < range.high && code.bytes.size && function->steps.count < MOST_STEPS) {
        instructions->lift(&code, &lifted);
        const struct instruction *instruction = &lifted.instruction;
        struct step step = {.address = code.address,
                            .target = instruction->branch_target,
                            .first_operation = function->operations.count,
                            .access_size = instruction->access_size == UNKNOWN ? 0 : instruction->access_size,
                            .size = instruction->size,
                            .operation_count = lifted.count,
                            .flow = lifted.flow,
                            .branch_kind = instruction->branch_kind,
                            .access = instruction->access};
        if (!vector_push(&function->steps, step) ||
            !vector_reserve(&function->operations, function->operations.count + LENGTH(lifted.operations)))
            return false;
        for (unsigned i = 0; i < lifted.count; i++) {
            function->operations.items[function->operations.count++] = lifted.operations[i];
            if (lifted.operations[i].kind == OP_JUMP &&
                !vector_push(&function->jumps, (struct jump){.step = function->steps.count - 1}))
                return false;
        }
        size_t size = step.size < code.bytes.size ? step.size : code.bytes.size;
        code.bytes = (struct bytes){code.bytes.data + size, code.bytes.size - size};
        code.address += size;
    }
    return true;
}

// Growing by steps would copy the larger lists several times.
static bool reserve_usual_room(struct function *function, const struct extent *extent)
{
    enum { USUAL_INSTRUCTION_SIZE = 4 };
    uint64_t count = 0;
    vector_each (part, &extent->ranges) {
        uint64_t stored = binary_bytes(function->binary, part->low).size;
        count += smaller(part->high - part->low, stored) / USUAL_INSTRUCTION_SIZE;
    }
    count = smaller(count, MOST_STEPS) * 9 / 8;
    return vector_reserve(&function->steps, count) && vector_reserve(&function->operations, count * 3 / 2) &&
           vector_reserve(&function->nodes, count + NODE_ENTRY + REGISTER_COUNT) &&
           vector_reserve(&function->changes, count * 3 / 2) && vector_reserve(&function->blocks, count / 4) &&
           vector_reserve(&function->pages, count / 2);
}

bool function_decode(struct function *function, struct extent *extent)
{
    if (!vector_sort_by(&extent->ranges, low) || !reserve_usual_room(function, extent))
        return false;
    vector_each (part, &extent->ranges)
        if ((!function->steps.count || part->low > vector_last(&function->steps)->address) &&
            !decode_range(function, *part))
            return false;
    function->entry_step = step_at(function, extent->entry);
    if (function->entry_step == NO_STEP || function->steps.count == MOST_STEPS)
        return false;
    if (function->has_only_prototypes)
        function_resolve_kernel_branches(function);
    vector_each (step, &function->steps) {
        bool is_jump = step->branch_kind == BRANCH_JMP || step->branch_kind == BRANCH_JCC || step->is_switched;
        step->target_step = is_jump && step->target != UNKNOWN ? step_at(function, step->target) : NO_STEP;
    }
    return true;
}

uint32_t step_from(const struct function *function, uint64_t address)
{
    return address ? vector_count_up_to(&function->steps, address, address - 1) : 0;
}

uint32_t step_at(const struct function *function, uint64_t address)
{
    uint32_t step = step_from(function, address);
    return step < function->steps.count && function->steps.items[step].address == address ? step : NO_STEP;
}

// A call that never returns, or a trap, only misleads if other code follows it, and that code is a branch's target.
static void end_flow_before_targets(struct function *function)
{
    const struct step *end = function->steps.items + function->steps.count;
    vector_each (step, &function->steps) {
        if (step->has_checked_return || (step->branch_kind != BRANCH_CALL && step->flow != FLOW_TRAPS))
            continue;
        // Up to one operation may come between: powerpc reloads r2.
        const struct step *next = step + 1;
        while (next < end && !next->is_leader && (does_nothing(next) || next == step + 1))
            next++;
        if (next == end || !next->is_leader)
            continue;
        step->has_checked_return = true;
        if (step->flow == FLOW_TRAPS ? next == step + 1 || does_nothing(step + 1) : call_never_returns(function, step))
            step->flow = FLOW_ENDS;
    }
}

static bool falls_through(const struct function *function, const struct step *step)
{
    return step->flow != FLOW_ENDS && step != vector_last(&function->steps) &&
           step->address + step->size == step[1].address;
}

static bool split_into_blocks(struct function *function)
{
    struct step *steps = function->steps.items;
    steps[function->entry_step].is_leader = true;
    vector_each (target, &function->table_steps)
        steps[*target].is_leader = true;
    vector_each (step, &function->steps)
        if (step->target_step != NO_STEP)
            steps[step->target_step].is_leader = true;
    end_flow_before_targets(function);

    function->blocks.count = 0;
    for (uint32_t i = 0; i < function->steps.count; i++) {
        bool follows_branch = !i || !falls_through(function, &steps[i - 1]) || steps[i - 1].branch_kind == BRANCH_JCC ||
                              steps[i - 1].is_switched;
        if ((steps[i].is_leader || follows_branch) && !vector_push(&function->blocks, (struct basic_block){.first = i}))
            return false;
        vector_last(&function->blocks)->end = i + 1;
        steps[i].block = function->blocks.count - 1;
    }
    // The entry, the tables, and one more that marks where the last block's edges end.
    function->entry_block = function->blocks.count;
    for (size_t i = 0; i < function->tables.count + 2; i++)
        if (!vector_push(&function->blocks, (struct basic_block){0}))
            return false;
    function->blocks.count--;
    return true;
}

struct edge {
    uint32_t ends[2]; // from and to
};
typedef VECTOR(struct edge) edge_list;

static void list_edges(const struct function *function, edge_list *edges)
{
    const struct step *steps = function->steps.items;
    uint32_t entry = function->entry_block;
    (void)vector_push(edges, (struct edge){{entry, steps[function->entry_step].block}});
    for (uint32_t i = 0; i < entry; i++) {
        const struct step *last = &steps[function->blocks.items[i].end - 1];
        if (last->target_step != NO_STEP)
            (void)vector_push(edges, (struct edge){{i, steps[last->target_step].block}});
        if (falls_through(function, last))
            (void)vector_push(edges, (struct edge){{i, i + 1}});
    }
    vector_each (jump, &function->jumps)
        if (jump->table)
            (void)vector_push(edges, (struct edge){{steps[jump->step].block, entry + jump->table}});
    for (uint32_t i = 0; i < function->tables.count; i++)
        for (uint32_t j = 0; j < function->tables.items[i].count; j++) {
            uint32_t target = function->table_steps.items[function->tables.items[i].first + j];
            (void)vector_push(edges, (struct edge){{entry + i + 1, steps[target].block}});
        }
}

static bool connect_blocks(struct function *function)
{
    edge_list edges AUTO_FREE = {0};
    struct basic_block *blocks = function->blocks.items;
    list_edges(function, &edges);
    for (int direction = SUCCESSORS; direction <= PREDECESSORS; direction++) {
        if (memory_failed() || !vector_reserve(&function->edges[direction], edges.count))
            return false;
        // A counting sort, which leaves each block's counter at the start of its edges.
        vector_each (edge, &edges)
            blocks[edge->ends[direction]].first_edge[direction]++;
        for (size_t i = 1; i <= function->blocks.count; i++)
            blocks[i].first_edge[direction] += blocks[i - 1].first_edge[direction];
        for (size_t i = edges.count; edges.items && i--;) {
            const uint32_t *ends = edges.items[i].ends;
            function->edges[direction].items[--blocks[ends[direction]].first_edge[direction]] = ends[!direction];
        }
    }
    return true;
}

// Appends what `root` reaches to the order, in reverse postorder.
static bool order_from(struct function *function, uint32_t root)
{
    struct block_visit {
        uint32_t block, edge;
    };
    LOCAL_VECTOR(struct block_visit, stack);
    struct basic_block *blocks = function->blocks.items;
    size_t start = function->order.count;
    blocks[root].order = 1;
    (void)vector_push(&stack, (struct block_visit){root, blocks[root].first_edge[SUCCESSORS]});
    while (stack.count) {
        struct block_visit *top = vector_last(&stack);
        if (top->edge == blocks[top->block + 1].first_edge[SUCCESSORS]) {
            (void)vector_push(&function->order, top->block);
            stack.count--;
            continue;
        }
        uint32_t next = function->edges[SUCCESSORS].items[top->edge++];
        if (!blocks[next].order) {
            blocks[next].order = 1;
            (void)vector_push(&stack, (struct block_visit){next, blocks[next].first_edge[SUCCESSORS]});
        }
    }
    uint32_t *order = function->order.items;
    for (size_t low = start, high = function->order.count; low < high; low++) {
        uint32_t moved = order[--high];
        order[high] = order[low];
        order[low] = moved;
    }
    for (size_t i = start; i < function->order.count; i++) {
        blocks[order[i]].order = i + 1;
        blocks[order[i]].root = root;
    }
    return !memory_failed();
}

static bool is_padding(const struct function *function, const struct basic_block *block)
{
    for (uint32_t i = block->first; i < block->end; i++)
        if (!does_nothing(&function->steps.items[i]))
            return false;
    return true;
}

static bool has_real_predecessor(const struct function *function, const struct basic_block *block)
{
    block_each_edge (from, function, block, PREDECESSORS)
        if (!is_padding(function, &function->blocks.items[*from]))
            return true;
    return false;
}

// Exception handlers, code behind a patched branch and the cases of an unread table are roots of their own.
static bool order_blocks(struct function *function)
{
    function->order.count = 0;
    if (!order_from(function, function->entry_block))
        return false;
    for (int takes_any = 0; takes_any < 2; takes_any++)
        for (uint32_t i = 0; i < function->entry_block; i++) {
            const struct basic_block *block = &function->blocks.items[i];
            if (!block->order && !is_padding(function, block) &&
                (takes_any || !has_real_predecessor(function, block)) && !order_from(function, i))
                return false;
        }
    return true;
}

static uint32_t common_dominator(const struct basic_block *blocks, uint32_t a, uint32_t b)
{
    while (a != b) {
        if (blocks[a].order > blocks[b].order)
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    }
    return a;
}

// Back edges are left out, which is exact unless a loop has two entries.
static void find_dominators(struct function *function)
{
    struct basic_block *blocks = function->blocks.items;
    vector_each (index, &function->order) {
        struct basic_block *block = &blocks[*index];
        block->dominator = *index;
        block_each_edge (from, function, block, PREDECESSORS)
            if (is_live_edge(&blocks[*from], block) && blocks[*from].order < block->order)
                block->dominator =
                    block->dominator == *index ? *from : common_dominator(blocks, block->dominator, *from);
    }
    // Number the tree so that each block's descendants are a range. Until then, tree_first counts from the parent's.
    for (size_t i = function->order.count; i--;) {
        struct basic_block *block = &blocks[function->order.items[i]], *parent = &blocks[block->dominator];
        block->tree_size++;
        if (parent != block) {
            block->tree_first = parent->tree_size + 1;
            parent->tree_size += block->tree_size;
        }
    }
    vector_each (index, &function->order) {
        struct basic_block *block = &blocks[*index];
        block->tree_first += block->dominator == *index ? block->order : blocks[block->dominator].tree_first;
    }
}

bool function_build_graph(struct function *function)
{
    if (!split_into_blocks(function) || !connect_blocks(function) || !order_blocks(function))
        return false;
    find_dominators(function);
    return true;
}

bool step_dominates(const struct function *function, uint32_t a, uint32_t b)
{
    const struct basic_block *above = &function->blocks.items[function->steps.items[a].block];
    const struct basic_block *below = &function->blocks.items[function->steps.items[b].block];
    return above == below ? a <= b : below->tree_first - above->tree_first < above->tree_size;
}
