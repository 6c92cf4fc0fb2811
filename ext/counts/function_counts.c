#include "counts/function_counts.h"

#include "counts/stack_counts.h"
#include "counts/tally.h"

enum { LEAST_STACKS_PER_THREAD = 2048 };

// The functions that each place on a stack stands for, as numbers.
struct function_numbers {
    MAP(struct numbered_function {
        uint64_t key;
        struct function_name name;
    }) names;                 // a function's number is its position here, from 1
    VECTOR(uint32_t) numbers; // place by place, the innermost function first
    VECTOR(uint32_t) starts;  // where each row of `stack_places` begins in `numbers`, and where the last ends
};

static void function_numbers_free(struct function_numbers *functions)
{
    map_free(&functions->names);
    vector_free(&functions->numbers);
    vector_free(&functions->starts);
}

static void add_function(struct function_numbers *functions, const char *dso, const char *symbol)
{
    uint64_t key = hash_text(symbol, hash_text(dso, 0) + 1);
    struct numbered_function *function = map_put(&functions->names, &key);
    if (!function)
        return;
    function->name = (struct function_name){dso, symbol};
    (void)vector_push(&functions->numbers, function - functions->names.items + 1);
}

static bool number_functions(struct recording *recording, struct function_numbers *functions, struct task *task)
{
    if (!stack_places_prepare_names(recording, task))
        return false;
    const struct rows *places = recording_rows(recording, &stack_places, task);
    (void)vector_push(&functions->starts, 0);
    rows_each (struct place *, row, places) {
        const struct place *place = *row;
        size_t inlined = recording->has_inlined_frames ? place->inlined_count : 0;
        for (size_t i = 0; i < inlined; i++)
            add_function(functions, place->dso_name, place->inlined[i]);
        add_function(functions, place->dso_name, place->symbol);
        (void)vector_push(&functions->starts, functions->numbers.count);
    }
    return task_ok(task);
}

struct function_tally {
    struct function_key key;
    uint64_t samples, period, inlined_samples, self_samples, self_period;
    const struct stack_count *last_counted, *last_inlined; // recursion counts a sample once
};

static const struct tally_kind by_function = {TALLY_LAYOUT(struct function_tally, samples, self_period)};

struct function_counting {
    const struct function_numbers *functions;
    const struct rows *stacks;
    bool is_by_call;
    size_t part_count;
    struct map parts[MOST_THREADS];
};

struct function_part {
    MAP(struct function_tally) entries;
    // For each function, the entry that it last had, counted from 1. That is mostly the one that it needs next.
    uint32_t *last_entries;
};

ALWAYS_INLINE struct function_tally *find_entry(struct function_part *part, struct function_key key)
{
    uint32_t *last = &part->last_entries[key.function];
    struct function_tally *sums = *last ? &part->entries.items[*last - 1] : NULL;
    if (sums && sums->key.event == key.event && sums->key.caller == key.caller)
        return sums;
    sums = map_put(&part->entries, &key);
    if (sums)
        *last = sums - part->entries.items + 1;
    return sums;
}

// `key` names a function on the stack, or a call of it. NULL when memory runs out.
ALWAYS_INLINE struct function_tally *count_once(struct function_part *part, const struct stack_count *counted,
                                                struct function_key key, bool is_inlined)
{
    struct function_tally *sums = find_entry(part, key);
    if (sums && sums->last_counted != counted) {
        sums->last_counted = counted;
        sums->samples += counted->samples;
        sums->period += counted->period;
    }
    if (sums && is_inlined && sums->last_inlined != counted) {
        sums->last_inlined = counted;
        sums->inlined_samples += counted->samples;
    }
    return sums;
}

static void count_stack(const struct function_counting *counting, struct function_part *part,
                        const struct stack_count *counted)
{
    const struct function_numbers *functions = counting->functions;
    const struct stack *stack = counted->key.stack;
    const struct event *event = counted->key.event;
    uint32_t callee = 0; // the function before, or 0 at the leaf
    bool callee_is_inlined = false;
    for (size_t depth = 0; depth < stack->depth; depth++) {
        uint32_t row = stack->frames[depth].place->function_number - 1;
        uint32_t end = functions->starts.items[row + 1];
        for (uint32_t i = functions->starts.items[row]; i < end; i++) {
            uint32_t function = functions->numbers.items[i];
            bool is_inlined = i + 1 < end;
            if (!counting->is_by_call) {
                struct function_tally *sums =
                    count_once(part, counted, (struct function_key){event, 0, function}, is_inlined);
                if (sums && !callee) {
                    sums->self_samples += counted->samples;
                    sums->self_period += counted->period;
                }
            } else if (callee) {
                count_once(part, counted, (struct function_key){event, function, callee}, callee_is_inlined);
            }
            callee = function;
            callee_is_inlined = is_inlined;
        }
    }
}

static bool count_part(void *context, size_t part, struct task *task)
{
    struct function_counting *counting = context;
    const struct stack_count *stacks = (const struct stack_count *)counting->stacks->items;
    size_t count = counting->stacks->count, end = count * (part + 1) / counting->part_count;
    struct function_part own = {.last_entries = memory_zeroed(counting->functions->names.count + 1, sizeof(uint32_t))};
    for (size_t i = count * part / counting->part_count; own.last_entries && i < end; i++) {
        count_stack(counting, &own, &stacks[i]);
        if (i % 256 == 0 && !task_continues(task, "reading stacks", -1))
            break;
    }
    counting->parts[part] = own.entries.raw;
    free(own.last_entries);
    return task_ok(task);
}

static struct function_count row_of(const struct function_tally *sums, const struct function_numbers *functions)
{
    struct function_count row = {sums->key,          sums->samples,    sums->period, sums->inlined_samples,
                                 sums->self_samples, sums->self_period};
    row.function = functions->names.items[sums->key.function - 1].name;
    if (sums->key.caller)
        row.caller = functions->names.items[sums->key.caller - 1].name;
    return row;
}

// The parts are added up in order, so the rows' order does not depend on the number of threads.
static bool count_functions(struct recording *recording, struct rows *rows, bool is_by_call, struct task *task)
{
    struct function_numbers functions CLEANUP(function_numbers_free) = {0};
    if (!number_functions(recording, &functions, task))
        return false;
    struct function_counting counting = {&functions, recording_rows(recording, &stack_counts, task), is_by_call};
    counting.part_count = counting.stacks->count / LEAST_STACKS_PER_THREAD + 1;
    if (counting.part_count > recording->threads)
        counting.part_count = recording->threads;
    parallel_run(task, counting.part_count, counting.part_count, count_part, &counting);
    struct map *all = &counting.parts[0];
    for (size_t part = 1; part < counting.part_count; part++) {
        rows_each (const struct function_tally, sums, &counting.parts[part])
            tally_add(all, &by_function, sums);
        map_free(&counting.parts[part]);
    }
    rows_each (const struct function_tally, sums, all) {
        struct function_count row = row_of(sums, &functions);
        rows_add(rows, row);
    }
    map_free(all);
    return task_ok(task);
}

static bool build_frame_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    return count_functions(recording, rows, false, task);
}

static bool build_call_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *functions = recording_rows(recording, &frame_counts, task);
    if (!functions || !count_functions(recording, rows, true, task))
        return false;
    LOCAL_MAP(struct function_count, callees);
    rows_each (const struct function_count, function, functions) {
        struct function_count *callee = map_put(&callees, &function->key);
        if (!callee)
            return false;
        callee->period = function->period;
    }
    rows_each (struct function_count, call, rows) {
        struct function_key callee = {call->key.event, 0, call->key.function};
        call->callee_period = map_get(&callees, &callee)->period;
    }
    return true;
}

const struct row_source frame_counts = {sizeof(struct function_count), build_frame_counts};
const struct row_source call_counts = {sizeof(struct function_count), build_call_counts};
