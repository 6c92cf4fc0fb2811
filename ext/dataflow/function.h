// One function while it is being analysed. Its code is run once on symbols in place of numbers, so that a pointer is
// recognised wherever it is copied, and what is said about it in one place holds in the others. docs/types.md follows
// a small function through the stages, which are, in order:
//   graph.c      instructions, blocks and dominators
//   variables.c  where the source of types places the variables
//   dataflow.c   a symbolic value for every register and stack slot (with values.c, linkage.c and jump_tables.c)
//   facts.c      what the variables say that those values point to
//   views.c      what follows for the values that are computed from them (with merges.c and hints.c)
//   choice.c     the one that explains each access (with frame.c and containers.c)
//   verdicts.c   a type or a reason for each access
//
// The words used here:
//   step   one instruction
//   node   one number that the function computes or receives, such as "what this load gave"
//   value  a node plus a constant
//   slot   a word of the stack frame whose contents are followed like a register's
//   cell   a register or a slot: whatever holds a value
//   home   a stretch of the frame where a variable lives throughout its scope; it has no slots
//   fact   a variable's claim that a value points to its type, over some steps
#pragma once

#include "binary/binary.h"
#include "types/path.h"
#include "types/source.h"

#define NO_STEP UINT32_MAX

// Smaller numbers are offsets, even where a kernel has per-CPU variables at such addresses.
enum { LOWEST_FIXED_ADDRESS = 0x10000 };

// What a register or a stack slot holds: the result of some node, plus a constant. Equal values are the same number at
// run time, so what is known of one holds for the other, earlier or later.
struct value {
    uint32_t node;
    int64_t offset;
};

// Nodes that every function has. The values that the registers have on entry follow, by register.
enum {
    NODE_UNSET, // a stack slot that was not written on the way here
    NODE_UNKNOWN,
    NODE_CONSTANT,
    NODE_ADDRESS,     // link-time address 0
    NODE_THREAD_DATA, // the binary's thread-local block
    NODE_ALIGNED_STACK,
    NODE_ENTRY,
};

enum node_kind {
    KIND_OPAQUE,
    KIND_SUM,      // a + b * scale, where neither has an offset
    KIND_PRODUCT,  // a * b
    KIND_BITS,     // a shifted by `scale`, and masked
    KIND_OR,       // a | b | mask
    KIND_LOAD,     // from a
    KIND_CONTENTS, // whatever is in memory at a, at any time
    KIND_SELECT,   // a or b
    KIND_MERGE,    // of `cell` at the start of `block`
    KIND_RESULT,   // of a call through a; b is what the register held before
    KIND_EXTERNAL, // the address of `symbol` in another binary
};

struct node {
    uint8_t kind, size;
    bool is_signed, is_second_result, is_narrowed, is_dereferenced;
    uint32_t step, block;
    uint32_t cell;                 // of a merge
    uint32_t contents;             // of a load: the KIND_CONTENTS node of its place
    uint32_t last_fact, knowledge; // both counted from 1
    struct value a, b;
    int64_t scale;
    uint64_t mask;
    const char *symbol;
};

// One instruction.
struct step {
    uint64_t address;
    int64_t target;
    uint32_t target_step; // of a jump within the function; else NO_STEP
    uint32_t first_operation, first_change, block;
    uint16_t access_size;
    uint8_t size, operation_count, flow, branch_kind, access;
    bool is_leader, has_checked_return;
    bool is_switched;         // the kernel makes it a nop or a jump to `target` as it runs
    struct value place, data; // of its access; for a comparison, `data` is what is compared
    uint64_t bits;            // see struct probe
};

// A cell is a register or, from REGISTER_COUNT + 1 on, a stack slot.
enum { FIRST_SLOT = NO_REGISTER + 1, MOST_CELLS = 512 };
_Static_assert(FIRST_SLOT < 64, "sets of registers are the low bits of one word");

// Most cells hold the same from one block to the next, so states share them by the page.
enum { CELLS_PER_PAGE = 16, MOST_PAGES = MOST_CELLS / CELLS_PER_PAGE };
struct cell_page {
    struct value cells[CELLS_PER_PAGE];
};

// What every cell holds at one point.
struct state {
    uint32_t first; // of the function's `state_pages`, which are positions in its `pages`
    uint32_t count; // of cells
};

// The entry and each jump table have a block without instructions, after the others.
struct basic_block {
    uint32_t first, end;    // steps
    uint32_t first_edge[2]; // into `edges`, by enum direction; the next block's is the end
    uint32_t order;         // its place in `order`, counted from 1; 0 if it is never run
    uint32_t root;          // the entry block, or the first of some code that no known branch reaches
    uint32_t dominator, tree_first, tree_size;
    uint32_t end_change;
    struct state entry, exit;
    uint64_t loop_cells[MOST_CELLS / 64]; // those that a back edge changes
    bool has_read_frame;
    uint8_t frame_register; // what the call frame information says at its start
    int64_t frame_offset;
};

enum direction { SUCCESSORS, PREDECESSORS };

struct cell_change {
    uint32_t cell;
    struct value value;
};

struct slot {
    struct slot_key {
        uint64_t node, offset;
    } key;
    bool has_escaped; // its address was passed on, so a call may change it
};
ASSERT_KEY(struct slot_key, node, offset);

// Where a value leaves the function's registers.
enum use_kind { USE_STORE, USE_ARGUMENT, USE_RETURN };
struct use {
    uint8_t kind, argument;
    uint32_t step;
    struct value value, place; // of an argument, the place is what the call goes through
};

struct jump {
    uint32_t step, table; // the table is counted from 1
    struct value target;
};

struct jump_table {
    uint64_t address;
    uint32_t first, count; // of `table_steps`
};

struct home {
    uint64_t start; // from the frame base, plus LARGEST_OBJECT so that it sorts
    int64_t size;
};

// The node's value plus `offset` points to a `type`, at least from step `first` up to `end`.
struct fact {
    struct type *type;
    const char *variable;
    int64_t offset;
    int64_t guessed_size; // of an object in the frame whose type does not tell
    uint32_t first, end, earlier;
    bool is_object;                      // the variable itself is there, and not a pointer to it
    bool is_permanent;                   // and stays there
    bool is_parameter, is_own_parameter; // of any function, and of this one
    bool is_temporary;                   // shows an object in the frame that has no name; see frame.c
    bool is_marked;                      // as in a view
    bool is_hint;                        // from how the value is used
};

// The facts about a node that may bear on the offsets from `low` to `high`. See frame.c.
struct nearby_facts {
    struct nearby_key {
        uint32_t node, last_fact;
        int64_t low, high;
    } key;
    uint32_t first, end; // of the function's `nearby_positions`
};
ASSERT_KEY(struct nearby_key, node, last_fact, low, high);

struct sum_entry {
    struct sum_key {
        uint64_t nodes, scale;
    } key;
    uint32_t node;
};
ASSERT_KEY(struct sum_key, nodes, scale);

struct function {
    struct type_store *store;
    struct binary *binary;
    struct debug_info *debug_info;
    const struct abi *abi;
    struct type *type; // NULL without debug information
    struct function_body body;
    int64_t this_adjustment; // what a C++ thunk adds to its first argument
    unsigned word_size;
    bool has_only_prototypes; // its source knows the variables of no function
    uint64_t studied_callee;  // 0 unless it is analysed only for what it passes to the function there
    bool has_fixed_addresses; // a plain number can be an address

    VECTOR(struct step) steps;
    VECTOR(struct operation) operations;
    VECTOR(struct basic_block) blocks;
    VECTOR(uint32_t) edges[2], order, table_steps;
    VECTOR(struct jump) jumps;
    VECTOR(struct jump_table) tables;
    uint32_t entry_step, entry_block;

    VECTOR(struct node) nodes;
    MAP(struct sum_entry) sums;
    MAP(struct slot) slots;
    VECTOR(struct cell_page) pages;
    VECTOR(uint32_t) state_pages;
    VECTOR(struct cell_change) changes;
    VECTOR(struct use) uses;
    uint32_t stack_node, current_step; // a new node belongs to the current step
    struct value frame_base;
    uint8_t frame_register; // NO_REGISTER if the frame base is the canonical frame address

    VECTOR(struct variable_location) locations;
    VECTOR(struct home) homes;
    VECTOR(struct fact) facts;
    MAP(struct nearby_facts) nearby;
    VECTOR(uint32_t) nearby_positions;
    VECTOR(struct knowledge) knowledge;
};

// function.c
struct analysis;
// Fills in the function around an address, with or without debug information: its steps, its blocks and their edges,
// and its symbolic values. Jump tables are followed, and a call that never returns does not run on into a branch's
// target. False if no function is known there, if it is too large or too tangled, or if the task failed. Nothing is
// kept between calls. The caller frees the function either way.
bool analysis_function_at(struct analysis *analysis, uint64_t address, struct function *function, struct task *task);
// A compiler leaves out the description of a function's code where it copied that from another function. The source
// may still know the function by its symbol. Gives its type or NULL, and where it starts.
struct type *function_by_symbol(struct analysis *analysis, uint64_t address, uint64_t *start, int64_t *this_adjustment);
void function_free(struct function *function);

// graph.c
bool function_decode(struct function *function, struct extent *extent);
bool function_build_graph(struct function *function);
// The first step at or after an address, and the one exactly there or NO_STEP.
uint32_t step_from(const struct function *function, uint64_t address);
uint32_t step_at(const struct function *function, uint64_t address);
// Whether every path to step `b` passes step `a`.
bool step_dominates(const struct function *function, uint32_t a, uint32_t b);

#define block_each_edge(other, function, block, direction)                                                             \
    for (const uint32_t *(other) = (function)->edges[direction].items + (block)->first_edge[direction];                \
         (other) < (function)->edges[direction].items + (block)[1].first_edge[direction]; (other)++)

static inline bool does_nothing(const struct step *step)
{
    return !step->operation_count && !step->branch_kind && !step->is_switched;
}

// kernel_branches.c. Gives the branches of a kernel's function the meaning that they have in its source.
void function_resolve_kernel_branches(struct function *function);

// jump_tables.c. True if it found a table for a jump that had none.
bool function_find_jump_tables(struct function *function);

// dataflow.c
bool function_run_dataflow(struct function *function);
// What a cell holds before a step, and at one end of a block.
struct value value_before(const struct function *function, uint32_t step, uint32_t cell);
struct value value_in(const struct function *function, struct state state, uint32_t cell);
// The cell of a stack slot, or 0.
uint32_t slot_at(const struct function *function, struct value place);
// Whether a value is what a register that the callee must preserve held on entry.
bool is_saved_register(const struct function *function, struct value value);

// values.c. After a failed allocation these give an unknown value.
struct value value_new(struct function *function, struct node node);
struct value value_sum(struct function *function, struct value a, struct value b, int64_t scale);
struct value value_product(struct function *function, struct value a, struct value b);
struct value value_bits(struct function *function, struct value a, int shift, uint64_t mask);
// `width` is a mask of the bits that take part.
struct value value_shift(struct function *function, struct value a, int shift, uint64_t width);
struct value value_or(struct function *function, struct value a, struct value b, uint64_t mask);
struct value value_contents(struct function *function, struct value place);

// linkage.c: the tables and registers that the linker and the loader set up.
struct value value_on_entry(const struct function *function, unsigned reg);
bool is_in_address_table(const struct function *function, struct value place);
// These return false unless the load or the call is one of theirs.
bool value_from_linker(struct function *function, struct value place, struct value *value);
bool value_from_thread_call(struct function *function, struct value argument, struct value *value);
// False if the value is no address in the binary.
bool value_address(const struct function *function, struct value value, uint64_t *address);

// variables.c
bool function_read_variables(struct function *function);

// facts.c
bool function_attach_facts(struct function *function);
void function_add_fact(struct function *function, uint32_t node, struct fact fact);

// parameters.c. For a function that `has_only_prototypes`: facts about its arguments.
bool function_attach_parameters(struct function *function);

// calls.c
// As in Go, whose results may come back in any register, and whose callees preserve none.
bool call_changes_every_register(struct function *function, const struct step *call);
// The symbol that a PLT entry or a linker's stub leads to. NULL if `name` is neither.
const char *symbol_behind_stub(struct function *function, const char *name);
// NULL if it is not known.
struct type *callee_at(struct function *function, const struct step *call);
// Of what is passed in one of the ABI's argument registers to a callee at `address`. Void if it is not known.
struct type *parameter_type(struct function *function, struct type *callee, int64_t address, unsigned argument);
// Whether the function at an address is a copy that the compiler changed. It may have lost some of its parameters.
bool is_clone(struct function *function, const struct type *callee, int64_t address);
bool call_never_returns(struct function *function, const struct step *call);

static inline struct value constant(int64_t number)
{
    return (struct value){NODE_CONSTANT, number};
}

static inline bool same_value(struct value a, struct value b)
{
    return a.node == b.node && a.offset == b.offset;
}

static inline struct value displaced(struct value value, int64_t distance)
{
    return (struct value){value.node, plus(value.offset, distance)};
}

static inline struct node *node_of(const struct function *function, struct value value)
{
    return &function->nodes.items[value.node];
}

static inline bool is_on_stack(const struct function *function, struct value value)
{
    return value.node == function->stack_node || value.node == NODE_ALIGNED_STACK;
}

// The first operation of a kind in a step, or NULL.
static inline const struct operation *step_operation(const struct function *function, const struct step *step,
                                                     enum operation_kind kind)
{
    for (unsigned i = 0; i < step->operation_count; i++)
        if (function->operations.items[step->first_operation + i].kind == kind)
            return &function->operations.items[step->first_operation + i];
    return NULL;
}

// A powerpc function has a second entry, two instructions in.
static inline bool is_entry_of(uint64_t function_address, int64_t target)
{
    return (uint64_t)target == function_address || (uint64_t)target == function_address + 8;
}

static inline bool is_passed_to_studied_callee(const struct function *function, const struct use *use)
{
    return function->studied_callee && use->kind == USE_ARGUMENT &&
           is_entry_of(function->studied_callee, function->steps.items[use->step].target);
}

// Branches from code that nothing is known to reach do not count.
static inline bool is_live_edge(const struct basic_block *from, const struct basic_block *to)
{
    return from->order && from->root == to->root;
}

// Where one of a function's variables is, over one range of addresses.
enum location_mode {
    POINTER_IS_VALUE,     // the expression gives a pointer to `type`
    POINTER_IS_IN_MEMORY, // it gives the address of such a pointer
    OBJECT_IS_IN_MEMORY,  // it gives the address of the variable, whose type is `type`
};

struct variable_location {
    const struct variable_piece *piece;
    enum location_mode mode;
    struct type *type;
    bool is_marked; // as in a view
};
