// Runs the function on symbolic values. Each pass goes through the blocks in reverse postorder and assumes that loops
// change nothing but the cells that earlier passes saw them change; the pass that finds no more such cells stands.
#include "dataflow/function.h"
#include "dwarf/frames.h"

enum { MOST_PASSES = 40, MOST_TABLE_ROUNDS = 6, MOST_SAVED_CELLS = 1 << 24 };

#define UNSAVED UINT32_MAX

struct pass {
    struct function *function;
    struct value cells[MOST_CELLS];
    uint32_t cell_count;
    uint32_t pages[MOST_PAGES]; // where each page of `cells` is saved, or UNSAVED
    size_t saved_cells;         // in all the states
    bool has_accessed, must_repeat;
    struct value frame_candidate; // see vote_for_frame_base
    size_t frame_votes;
};

struct value value_in(const struct function *function, struct state state, uint32_t cell)
{
    if (cell >= state.count)
        return (struct value){NODE_UNSET, 0};
    uint32_t page = function->state_pages.items[state.first + cell / CELLS_PER_PAGE];
    return function->pages.items[page].cells[cell % CELLS_PER_PAGE];
}

struct value value_before(const struct function *function, uint32_t step, uint32_t cell)
{
    const struct step *steps = function->steps.items;
    const struct basic_block *block = &function->blocks.items[steps[step].block];
    for (uint32_t i = steps[step].first_change; i-- > steps[block->first].first_change;)
        if (function->changes.items[i].cell == cell)
            return function->changes.items[i].value;
    return value_in(function, block->entry, cell);
}

uint32_t slot_at(const struct function *function, struct value place)
{
    struct slot_key key = {place.node, place.offset};
    const struct slot *slot = is_on_stack(function, place) ? map_get(&function->slots, &key) : NULL;
    return slot ? FIRST_SLOT + (slot - function->slots.items) : 0;
}

bool is_saved_register(const struct function *function, struct value value)
{
    return value.node >= NODE_ENTRY && value.node <= NODE_ENTRY + REGISTER_LINK && !value.offset &&
           !memchr(function->abi->arguments, (int)(value.node - NODE_ENTRY), function->abi->argument_count);
}

static uint32_t add_slot(struct function *function, struct value place)
{
    struct slot_key key = {place.node, place.offset};
    if (FIRST_SLOT + function->slots.count < MOST_CELLS && !(place.offset & (function->word_size - 1)))
        map_put(&function->slots, &key);
    return slot_at(function, place);
}

// A variable that lives in the frame is read by its declared type, so what was stored in it is not tracked.
static bool is_home(const struct function *function, struct value place)
{
    uint64_t start = (uint64_t)minus(place.offset, function->frame_base.offset) + LARGEST_OBJECT;
    size_t count = place.node == function->frame_base.node ? vector_count_up_to(&function->homes, start, start) : 0;
    return count && start - function->homes.items[count - 1].start < (uint64_t)function->homes.items[count - 1].size;
}

static void put_cell(struct pass *pass, uint32_t cell, struct value value)
{
    for (; pass->cell_count < cell; pass->cell_count++) {
        pass->cells[pass->cell_count] = (struct value){NODE_UNSET, 0};
        pass->pages[pass->cell_count / CELLS_PER_PAGE] = UNSAVED;
    }
    pass->cell_count += pass->cell_count == cell;
    pass->cells[cell] = value;
    pass->pages[cell / CELLS_PER_PAGE] = UNSAVED;
}

// For an instruction's own changes.
static void set_cell(struct pass *pass, uint32_t cell, struct value value)
{
    if (cell == NO_REGISTER)
        return;
    put_cell(pass, cell, value);
    (void)vector_push(&pass->function->changes, (struct cell_change){cell, value});
}

static struct value opaque(struct pass *pass)
{
    return value_new(pass->function, (struct node){.kind = KIND_OPAQUE});
}

// A frame base that DWARF gives as a register means its value in the body: the one that most calls and accesses see.
static void vote_for_frame_base(struct pass *pass)
{
    struct value value = pass->cells[pass->function->frame_register];
    if (!is_on_stack(pass->function, value))
        return;
    if (!pass->frame_votes)
        pass->frame_candidate = value;
    pass->frame_votes += same_value(value, pass->frame_candidate) ? 1 : -1;
}

static void note_access(struct pass *pass, const struct operation *operation, struct value place, struct value data)
{
    struct step *step = &pass->function->steps.items[pass->function->current_step];
    if (pass->has_accessed)
        return;
    pass->has_accessed = true;
    step->place = place;
    step->data = data;
    if (is_on_stack(pass->function, place) && !is_saved_register(pass->function, data) &&
        !(operation->flags & IS_LINKAGE))
        vote_for_frame_base(pass);
}

static void note_use(struct pass *pass, enum use_kind kind, unsigned argument, struct value value, struct value place)
{
    struct function *function = pass->function;
    if (value.node >= NODE_ENTRY && !is_on_stack(function, value))
        (void)vector_push(&function->uses, (struct use){kind, argument, pass->function->current_step, value, place});
    if (!is_on_stack(function, value) || is_home(function, value))
        return;
    uint32_t cell = add_slot(function, value);
    if (cell && !function->slots.items[cell - FIRST_SLOT].has_escaped)
        pass->must_repeat = function->slots.items[cell - FIRST_SLOT].has_escaped = true;
}

static void run_load(struct pass *pass, const struct operation *operation, struct value place)
{
    struct function *function = pass->function;
    struct value value = {NODE_UNSET, 0};
    if (operation->size == function->word_size && !value_from_linker(function, place, &value)) {
        uint32_t cell = slot_at(function, place);
        if (cell && cell < pass->cell_count && !is_home(function, place))
            value = pass->cells[cell];
    }
    if (value.node <= NODE_UNKNOWN)
        value = value_new(function, (struct node){.kind = KIND_LOAD,
                                                  .size = operation->size > 8 ? 0 : operation->size,
                                                  .is_signed = operation->flags & IS_SIGNED,
                                                  .a = place});
    note_access(pass, operation, place, value);
    set_cell(pass, operation->reg, value);
}

static void run_store(struct pass *pass, const struct operation *operation, struct value place)
{
    struct function *function = pass->function;
    struct value value = operation->reg == NO_REGISTER ? (struct value){NODE_UNKNOWN, 0} : pass->cells[operation->reg];
    note_access(pass, operation, place, value);
    bool is_spill = is_on_stack(function, place) && !is_home(function, place);
    uint32_t cell = is_spill && operation->size == function->word_size ? add_slot(function, place) : 0;
    if (cell) {
        set_cell(pass, cell, value);
        return;
    }
    note_use(pass, USE_STORE, 0, value, place);
    int64_t within_word = place.offset & (function->word_size - 1);
    for (int64_t at = -within_word; is_spill && at < operation->size; at += function->word_size)
        if ((cell = slot_at(function, displaced(place, at))))
            set_cell(pass, cell, (struct value){NODE_UNKNOWN, 0});
}

static void note_arguments(struct pass *pass, struct value through)
{
    const struct abi *abi = pass->function->abi;
    for (unsigned i = 0; i < abi->argument_count; i++)
        note_use(pass, USE_ARGUMENT, i, pass->cells[abi->arguments[i]], through);
}

static void forget_registers(struct pass *pass)
{
    const struct abi *abi = pass->function->abi;
    for (unsigned reg = 0; reg < REGISTER_LINK; reg++)
        if (reg != abi->stack_pointer && reg != abi->table_register && reg != abi->thread_register)
            set_cell(pass, reg, opaque(pass));
}

// Registers that a callee may change keep their values: code reads them again only where the compiler knows that this
// callee leaves them alone.
static void run_call(struct pass *pass, const struct operation *operation)
{
    struct function *function = pass->function;
    const struct abi *abi = function->abi;
    struct value result, through = pass->cells[operation->a];
    unsigned argument = operation->a == NO_REGISTER ? abi->arguments[0] : abi->results[0];
    if (value_from_thread_call(function, pass->cells[argument], &result)) {
        set_cell(pass, argument, opaque(pass));
        set_cell(pass, abi->results[0], result);
        return;
    }
    vote_for_frame_base(pass);
    note_arguments(pass, through);
    for (uint32_t cell = FIRST_SLOT; cell < pass->cell_count; cell++)
        if (function->slots.items[cell - FIRST_SLOT].has_escaped && pass->cells[cell].node > NODE_UNKNOWN)
            set_cell(pass, cell, (struct value){NODE_UNKNOWN, 0});
    if (call_changes_every_register(function, &function->steps.items[function->current_step]))
        forget_registers(pass);
    for (unsigned i = 0; i < LENGTH(abi->results); i++) {
        struct node node = {
            .kind = KIND_RESULT, .is_second_result = i, .a = through, .b = pass->cells[abi->results[i]]};
        set_cell(pass, abi->results[i], value_new(function, node));
    }
}

static void run_operation(struct pass *pass, const struct operation *operation)
{
    struct function *function = pass->function;
    struct value a = pass->cells[operation->a], b = pass->cells[operation->b], result;
    switch (operation->kind) {
    case OP_SUM: result = displaced(value_sum(function, a, b, operation->scale), operation->constant); break;
    case OP_ADDRESS: result = (struct value){NODE_ADDRESS, operation->constant}; break;
    case OP_MULTIPLY: result = value_product(function, a, b); break;
    case OP_BITS: result = value_bits(function, a, (int)operation->scale, operation->constant); break;
    case OP_AND:
        if (a.node == NODE_CONSTANT)
            result = value_bits(function, b, 0, a.offset);
        else
            result = b.node == NODE_CONSTANT ? value_bits(function, a, 0, b.offset) : opaque(pass);
        break;
    case OP_SHIFT:
        result = b.node == NODE_CONSTANT && (uint64_t)b.offset < 64
                     ? value_shift(function, a, (int)(b.offset * operation->scale), operation->constant)
                     : opaque(pass);
        break;
    case OP_OR: result = value_or(function, a, b, operation->constant); break;
    case OP_SIGN_EXTEND:
        result = a.node == NODE_CONSTANT ? constant(sign_extend(a.offset, operation->size * 8)) : a;
        node_of(function, a)->is_signed |= node_of(function, a)->size == operation->size;
        break;
    case OP_SELECT:
        result = same_value(a, b) ? a : value_new(function, (struct node){.kind = KIND_SELECT, .a = a, .b = b});
        break;
    case OP_CLOBBER:
        for (uint64_t mask = operation->constant; mask; mask &= mask - 1)
            set_cell(pass, __builtin_ctzll(mask), opaque(pass));
        return;
    case OP_LOAD:
    case OP_STORE:
        result = displaced(value_sum(function, a, b, operation->scale), operation->constant);
        (operation->kind == OP_LOAD ? run_load : run_store)(pass, operation, result);
        return;
    case OP_COMPARE: function->steps.items[pass->function->current_step].data = a; return;
    case OP_IF_EQUAL: return;
    case OP_CALL: run_call(pass, operation); return;
    default:
        vector_each (jump, &function->jumps)
            if (jump->step == pass->function->current_step)
                jump->target = a;
        return;
    }
    set_cell(pass, operation->reg, result);
}

static void run_step(struct pass *pass, struct step *step)
{
    struct function *function = pass->function;
    step->first_change = function->changes.count;
    pass->has_accessed = false;
    for (unsigned i = 0; i < step->operation_count; i++)
        run_operation(pass, &function->operations.items[step->first_operation + i]);
    if (step->branch_kind == BRANCH_RETURN)
        note_use(pass, USE_RETURN, 0, pass->cells[function->abi->results[0]], constant(0));
    else if (step->branch_kind == BRANCH_JMP && step->target != UNKNOWN && step->target_step == NO_STEP)
        note_arguments(pass, constant(0));
}

static uint32_t page_count(uint32_t cell_count)
{
    return (cell_count + CELLS_PER_PAGE - 1) / CELLS_PER_PAGE;
}

static struct state save_state(struct pass *pass)
{
    struct function *function = pass->function;
    struct state state = {function->state_pages.count, pass->cell_count};
    uint32_t count = page_count(state.count);
    if (!vector_reserve(&function->state_pages, function->state_pages.count + count) ||
        !vector_reserve(&function->pages, function->pages.count + count))
        return (struct state){0};
    for (size_t page = 0; page < count; page++) {
        if (pass->pages[page] == UNSAVED) {
            pass->pages[page] = function->pages.count++;
            memcpy(vector_last(&function->pages), &pass->cells[page * CELLS_PER_PAGE], sizeof(struct cell_page));
        }
        function->state_pages.items[function->state_pages.count++] = pass->pages[page];
    }
    pass->saved_cells += state.count;
    return state;
}

static void restore_state(struct pass *pass, struct state state)
{
    const struct function *function = pass->function;
    pass->cell_count = state.count;
    for (size_t page = 0; page < page_count(state.count); page++) {
        pass->pages[page] = function->state_pages.items[state.first + page];
        memcpy(&pass->cells[page * CELLS_PER_PAGE], &function->pages.items[pass->pages[page]],
               sizeof(struct cell_page));
    }
}

static void start_root(struct pass *pass, bool is_entry)
{
    const struct abi *abi = pass->function->abi;
    pass->cell_count = 0;
    for (unsigned reg = 0; reg < FIRST_SLOT; reg++) {
        bool never_changes = reg >= REGISTER_THREAD || reg == abi->table_register || reg == abi->thread_register;
        put_cell(pass, reg, is_entry || never_changes ? value_on_entry(pass->function, reg) : opaque(pass));
    }
    // The function's first instructions say which table it uses, where a binary has several.
    const struct function *function = pass->function;
    const struct basic_block *first = &function->blocks.items[function->steps.items[function->entry_step].block];
    if (!is_entry && value_in(function, first->exit, abi->table_register).node == NODE_ADDRESS)
        put_cell(pass, abi->table_register, value_in(function, first->exit, abi->table_register));
}

static void make_merge(struct pass *pass, uint32_t block, uint32_t cell)
{
    put_cell(pass, cell, value_new(pass->function, (struct node){.kind = KIND_MERGE, .block = block, .cell = cell}));
}

// Takes what another predecessor has in the cells that are unset, and marks those where it has something else.
static void compare_state(struct pass *pass, struct state other, uint64_t *differing)
{
    const struct function *function = pass->function;
    for (uint32_t page = 0; page < page_count(other.count); page++) {
        uint32_t first = page * CELLS_PER_PAGE, saved = function->state_pages.items[other.first + page];
        if (first < pass->cell_count && pass->pages[page] == saved)
            continue;
        for (uint32_t cell = first; cell < first + CELLS_PER_PAGE && cell < other.count; cell++) {
            struct value value = function->pages.items[saved].cells[cell - first];
            if (cell < pass->cell_count && same_value(pass->cells[cell], value))
                continue;
            if (cell >= pass->cell_count || pass->cells[cell].node == NODE_UNSET)
                put_cell(pass, cell, value);
            else if (value.node != NODE_UNSET)
                differing[cell / 64] |= 1ULL << cell % 64;
        }
    }
}

// Returns the state of the only predecessor, or an empty one if the cells had to be merged.
static struct state merge_predecessors(struct pass *pass, uint32_t index)
{
    struct function *function = pass->function;
    const struct basic_block *block = &function->blocks.items[index];
    uint64_t differing[LENGTH(block->loop_cells)];
    struct state only = {0};
    memcpy(differing, block->loop_cells, sizeof differing);
    pass->cell_count = 0;
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *other = &function->blocks.items[*from];
        if (!is_live_edge(other, block) || other->order >= block->order)
            continue;
        only = pass->cell_count ? (struct state){0} : other->exit;
        if (pass->cell_count)
            compare_state(pass, other->exit, differing);
        else
            restore_state(pass, other->exit);
    }
    differing[0] &= ~(1ULL << REGISTER_SCRATCH | 1ULL << REGISTER_SCRATCH_2);
    for (unsigned word = 0; word < LENGTH(differing); word++)
        for (uint64_t mask = differing[word]; mask; mask &= mask - 1) {
            make_merge(pass, index, word * 64 + __builtin_ctzll(mask));
            only = (struct state){0};
        }
    return only;
}

// Where the stack pointer was lost, the call frame information still places the frame.
static bool recover_frame(struct pass *pass, struct basic_block *block)
{
    struct function *function = pass->function;
    if (block->first == block->end || is_on_stack(function, pass->cells[function->abi->stack_pointer]))
        return false;
    if (!block->has_read_frame) {
        uint64_t address = function->steps.items[block->first].address, reg;
        int64_t offset;
        bool is_simple = frame_address_rule(function->debug_info, address, &reg, &offset) && reg < REGISTER_LINK;
        block->frame_register = is_simple ? reg : NO_REGISTER;
        block->frame_offset = is_simple ? minus(function->abi->entry_frame_size, offset) : 0;
        block->has_read_frame = true;
    }
    if (block->frame_register != NO_REGISTER)
        put_cell(pass, block->frame_register, (struct value){function->stack_node, block->frame_offset});
    return true;
}

static void run_block(struct pass *pass, uint32_t index)
{
    struct function *function = pass->function;
    struct basic_block *block = &function->blocks.items[index];
    block->entry = (struct state){0};
    if (block->root == index)
        start_root(pass, index == function->entry_block);
    else
        block->entry = merge_predecessors(pass, index);
    if (recover_frame(pass, block) || !block->entry.count)
        block->entry = save_state(pass);
    size_t first_change = function->changes.count;
    for (uint32_t step = block->first; step < block->end; step++)
        run_step(pass, &function->steps.items[function->current_step = step]);
    block->end_change = function->changes.count;
    block->exit = block->end_change == first_change ? block->entry : save_state(pass);
}

static bool share_page(const struct function *function, struct state a, struct state b, uint32_t cell)
{
    const uint32_t *pages = function->state_pages.items + cell / CELLS_PER_PAGE;
    return cell < a.count && cell < b.count && pages[a.first] == pages[b.first];
}

// True if a back edge changes a cell that its loop was assumed to keep.
static bool find_loop_cells(struct function *function, struct basic_block *block)
{
    bool has_found = false;
    block_each_edge (from, function, block, PREDECESSORS) {
        const struct basic_block *other = &function->blocks.items[*from];
        if (!is_live_edge(other, block) || other->order < block->order)
            continue;
        for (uint32_t cell = 0; cell < block->entry.count; cell++) {
            if (cell % CELLS_PER_PAGE == 0 && share_page(function, block->entry, other->exit, cell)) {
                cell += CELLS_PER_PAGE - 1;
                continue;
            }
            struct value before = value_in(function, block->entry, cell), after = value_in(function, other->exit, cell);
            if (before.node == NODE_UNSET || same_value(before, after) ||
                (cell >= REGISTER_SCRATCH && cell < FIRST_SLOT) || block->loop_cells[cell / 64] >> cell % 64 & 1)
                continue;
            block->loop_cells[cell / 64] |= 1ULL << cell % 64;
            // A merge of the forward edges already stands for any value.
            const struct node *node = node_of(function, before);
            has_found |=
                node->kind != KIND_MERGE || node->cell != cell || &function->blocks.items[node->block] != block;
        }
    }
    return has_found;
}

static bool run_pass(struct pass *pass)
{
    struct function *function = pass->function;
    function->nodes.count = function->changes.count = function->uses.count = 0;
    function->pages.count = function->state_pages.count = 0;
    pass->saved_cells = 0;
    map_free(&function->sums);
    pass->must_repeat = false;
    pass->frame_votes = 0;
    for (unsigned i = 0; i < NODE_ENTRY + REGISTER_COUNT; i++)
        opaque(pass);
    vector_each (index, &function->order) {
        if (memory_failed() || pass->saved_cells > MOST_SAVED_CELLS)
            return false;
        run_block(pass, *index);
    }
    if (function->frame_base.node == NODE_UNSET && pass->frame_candidate.node != NODE_UNSET) {
        function->frame_base = pass->frame_candidate;
        pass->must_repeat |= function->homes.count > 0;
    }
    vector_each (index, &function->order)
        if (function->blocks.items[*index].root != *index)
            pass->must_repeat |= find_loop_cells(function, &function->blocks.items[*index]);
    return task_continues(function->store->task, "typing accesses", -1) && !memory_failed();
}

bool function_run_dataflow(struct function *function)
{
    struct pass pass;
    pass.function = function;
    pass.frame_candidate = (struct value){NODE_UNSET, 0};
    for (unsigned round = 0;; round++) {
        if (!function_build_graph(function))
            return false;
        pass.must_repeat = true;
        for (unsigned count = 0; pass.must_repeat; count++)
            if (count == MOST_PASSES || !run_pass(&pass))
                return false;
        if (round == MOST_TABLE_ROUNDS || !function_find_jump_tables(function))
            return true;
    }
}
