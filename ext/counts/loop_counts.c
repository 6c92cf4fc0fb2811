// An interpreter has thousands of loops in one function, and they overlap, so no step here pairs loops with jumps.
#include "counts/loop_counts.h"

#include "counts/branch_counts.h"
#include "counts/range_counts.h"

// Addresses from `low` to `high`. Its count goes to each loop that holds all of them.
struct counted_span {
    uint64_t low, high;
    int64_t count;
};

struct loop_head {
    uint64_t address;
    size_t row;
    int64_t run_into; // how many more runs of straight code reach it than reach the head before
};

struct looping_function {
    struct looping_key {
        const struct event *event;
        int64_t binary_id, address;
    } key;
    VECTOR(struct loop_head) heads;
    VECTOR(struct counted_span) entries;
};
ASSERT_KEY(struct looping_key, event, binary_id, address);

struct loop_row {
    struct looping_key key; // with the head's address
    size_t row;             // from 1
};

struct loop_search {
    struct rows *rows;
    MAP(struct looping_function) functions;
    MAP(struct loop_row) loops;
};

static void search_free(struct loop_search *search)
{
    vector_each (function, &search->functions) {
        vector_free(&function->heads);
        vector_free(&function->entries);
    }
    map_free(&search->functions);
    map_free(&search->loops);
}

static struct loop_count *loop_in_row(const struct loop_search *search, size_t row)
{
    return (struct loop_count *)search->rows->items + row;
}

// NULL if no loop has its head there.
static struct loop_count *loop_at(const struct loop_search *search, const struct event *event, int64_t binary_id,
                                  int64_t address)
{
    struct looping_key key = {event, binary_id, address};
    const struct loop_row *found = map_get(&search->loops, &key);
    return found ? loop_in_row(search, found->row - 1) : NULL;
}

static struct looping_key function_of(const struct event *event, const struct place *place)
{
    return (struct looping_key){event, place->binary_id, place->symbol_address};
}

// Also names both ends. A return goes back into a loop without entering it.
static bool may_enter_loop(const struct branch_count *branch, struct task *task)
{
    static const char *const kinds[] = {"jcc", "jmp", "call"};
    return branch->kind && equals_one_of(branch->kind, kinds) && branch->from && branch->to &&
           place_with_symbol(branch->from, task) && place_with_symbol(branch->to, task) &&
           branch->to->symbol_address != UNKNOWN;
}

static bool is_local_jump(const struct branch_count *branch)
{
    return !same_text(branch->kind, "call") && branch->from->binary_id == branch->to->binary_id &&
           branch->from->symbol_address == branch->to->symbol_address;
}

static bool add_back_branch(struct loop_search *search, const struct branch_count *branch)
{
    struct looping_key head = {branch->event, branch->to->binary_id, branch->to->address};
    struct looping_key owner = function_of(branch->event, branch->to);
    struct loop_row *found = map_put(&search->loops, &head);
    struct looping_function *function = map_put(&search->functions, &owner);
    if (!found || !function)
        return false;
    if (!found->row) {
        if (!vector_push(&function->heads, (struct loop_head){head.address, search->rows->count}) ||
            !rows_add(search->rows, (struct loop_count){branch->event, branch->to, head.address}))
            return false;
        found->row = search->rows->count;
    }
    struct loop_count *loop = loop_in_row(search, found->row - 1);
    if ((uint64_t)branch->from->address > (uint64_t)loop->tail_address)
        loop->tail_address = branch->from->address;
    loop->back_branches += branch->branches;
    return true;
}

// A branch enters the loops that hold its target, but for those that hold both of its ends.
static bool add_branch(struct loop_search *search, const struct branch_count *branch)
{
    struct looping_key owner = function_of(branch->event, branch->to);
    struct looping_function *function = map_get(&search->functions, &owner);
    if (!function)
        return true;
    struct loop_count *loop = loop_at(search, branch->event, owner.binary_id, branch->to->address);
    if (loop)
        loop->iterations += branch->branches;
    uint64_t from = branch->from->address, to = branch->to->address;
    struct counted_span both_ends = {from < to ? from : to, from < to ? to : from, -branch->branches};
    return vector_push(&function->entries, (struct counted_span){to, to, branch->branches}) &&
           (!is_local_jump(branch) || vector_push(&function->entries, both_ends));
}

// Straight code enters the loops whose heads come after its start, up to its end or the instruction that it falls to.
static void add_range(struct loop_search *search, const struct range_count *range)
{
    struct looping_key owner = function_of(range->key.event, range->key.start);
    struct looping_function *function = map_get(&search->functions, &owner);
    if (!function)
        return;
    size_t first = vector_count_up_to(&function->heads, address, range->key.start->address);
    size_t end = vector_count_up_to(&function->heads, address, range->key.end->address);
    if (first < end)
        function->heads.items[first].run_into += range->executions;
    if (first < end && end < function->heads.count)
        function->heads.items[end].run_into -= range->executions;
    if (end == function->heads.count || function->heads.items[end].address != (uint64_t)range->next_address)
        return;
    struct loop_count *next = loop_in_row(search, function->heads.items[end].row);
    next->entries += range->fallthroughs;
    next->iterations += range->fallthroughs;
}

static void count_runs_into_heads(struct loop_search *search, const struct looping_function *function)
{
    int64_t runs = 0;
    vector_each (head, &function->heads) {
        runs += head->run_into;
        loop_in_row(search, head->row)->entries += runs;
        loop_in_row(search, head->row)->iterations += runs;
    }
}

// Goes down through the heads. The spans that start at or above the head are in a Fenwick tree, by the first tail that
// reaches their end, so the sum up to a loop's own tail is that of the spans in it.
static bool count_jumps_into_loops(struct loop_search *search, struct looping_function *function)
{
    LOCAL_VECTOR(uint64_t, tails);
    vector_each (head, &function->heads)
        if (!vector_push(&tails, loop_in_row(search, head->row)->tail_address))
            return false;
    int64_t *sums AUTO_FREE = memory_zeroed(tails.count + 1, sizeof *sums);
    if (!sums || !numbers_sort(&tails) || !vector_sort_by(&function->entries, low))
        return false;
    size_t waiting = function->entries.count;
    for (size_t i = function->heads.count; i--;) {
        const struct loop_head *head = &function->heads.items[i];
        for (; waiting && function->entries.items[waiting - 1].low >= head->address; waiting--) {
            const struct counted_span *span = &function->entries.items[waiting - 1];
            size_t too_short = span->high ? numbers_count_up_to(&tails, span->high - 1) : 0;
            for (size_t node = too_short + 1; node <= tails.count; node += node & -node)
                sums[node] += span->count;
        }
        struct loop_count *loop = loop_in_row(search, head->row);
        for (size_t node = numbers_count_up_to(&tails, loop->tail_address); node; node -= node & -node)
            loop->entries += sums[node];
    }
    return true;
}

static bool build_loops(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *branches = recording_rows(recording, &branch_counts, task);
    const struct rows *ranges = branches ? recording_rows(recording, &range_counts, task) : NULL;
    if (!ranges)
        return false;
    struct loop_search search CLEANUP(search_free) = {rows};
    rows_each (const struct branch_count, branch, branches)
        if (may_enter_loop(branch, task) && is_local_jump(branch) &&
            (uint64_t)branch->to->address <= (uint64_t)branch->from->address && !add_back_branch(&search, branch))
            return false;
    rows_each (const struct branch_count, branch, branches)
        if (may_enter_loop(branch, task) && !add_branch(&search, branch))
            return false;
    vector_each (function, &search.functions)
        if (!vector_sort_by(&function->heads, address))
            return false;
    rows_each (const struct range_count, range, ranges)
        if (place_with_symbol(range->key.start, task))
            add_range(&search, range);
    vector_each (function, &search.functions) {
        count_runs_into_heads(&search, function);
        if (!count_jumps_into_loops(&search, function))
            return false;
    }
    return task_ok(task);
}

const struct row_source loop_counts = {sizeof(struct loop_count), build_loops};
