#include "counts/stack_flaws.h"

#include "counts/stack_counts.h"
#include "frame_chain.h"

static const char cut[] = "cut", broken[] = "broken";

static const struct {
    const char *flaw, *advice;
} endings[STACK_END_COUNT] = {
    [END_IN_JUNK] = {broken, "its code keeps no frame pointers, so callers are missing; record with --call-graph "
                             "dwarf, or build it with -fno-omit-frame-pointer"},
    [END_WITHOUT_RULES] = {broken, "no unwind table or frame pointer leads from its code to the callers; it needs its "
                                   "file, built with -fasynchronous-unwind-tables, or a jitdump that has tables"},
    [END_AT_LIMIT] = {cut, "the kernel left out the outer callers; raise kernel.perf_event_max_stack with sysctl, and "
                           "record again"},
    [END_OF_BRANCHES] = {cut, "the processor keeps too few calls for the outer callers; record with --call-graph "
                              "dwarf, or -g"},
    [END_OF_COPY] = {cut, "perf copied too little of the stack for the outer callers; record with --call-graph "
                          "dwarf,65528, or with -g and frame pointers"},
};

// Whether the stack has all of the program's own frames, however it ended after them.
static bool is_first_function(const struct stack *stack)
{
    static const char *const names[] = {"main", "_start", "start", "start_thread", "thread_start", "clone", "clone3"};
    // Go's runtime starts a stack wherever it leaves a goroutine's.
    static const char *const prefixes[] = {"__libc_start_", "libc_start_main", "generic_start_main", "_dl_start",
                                           "__clone",       "__GI___clone",    "__start_context",    "runtime."};
    static const char *const c_libraries[] = {"libc.so", "libc-2.", "libpthread", "ld-linux", "ld64.so", "ld-musl"};
    const struct place *place = stack->frames[stack->depth - 1].place;
    if (place->symbol)
        return equals_one_of(place->symbol, names) || starts_with_one_of(place->symbol, prefixes);
    // A C library's own callers of `main` and of a thread have no symbols without its debug file.
    bool is_in_c_library = place->dso_name && starts_with_one_of(place->dso_name, c_libraries);
    if (!is_in_c_library || stack->depth < 2 || place->kind != PLACE_OF_RETURN)
        return false;
    return stack->end != END_OF_COPY && stack->end != END_AT_LIMIT && stack->end != END_OF_BRANCHES;
}

// A chain also ends, with no junk to show for it, where a register that is no frame pointer leads nowhere.
static bool lacks_frame_pointer(struct recording *recording, const struct stack *stack, struct task *task)
{
    struct frame_sites sites = {recording, task};
    const struct place *last = stack->frames[stack->depth - 1].place;
    const struct frame_site *site =
        frame_site_at(&sites, (struct location){last->dso, last->offset}, last->kind, SITE_RULES);
    if (!site || !site->rules || site->rules->is_outermost || !frame_chain_of(recording->arch))
        return false;
    return !frame_is_chained(site->rules, recording->arch);
}

// The row of `endings` that says what is wrong, or END_OF_STACK. The outermost frame must have its symbol.
static enum stack_end evident_fault(const struct stack *stack)
{
    return endings[stack->end].flaw && !is_first_function(stack) ? stack->end : END_OF_STACK;
}

static enum stack_end fault_of(struct recording *recording, const struct stack *stack, struct task *task)
{
    if (stack->end == END_OF_STACK || !place_with_symbol(stack->frames[stack->depth - 1].place, task))
        return END_OF_STACK;
    if (stack->end == END_OF_CHAIN && !is_first_function(stack) && lacks_frame_pointer(recording, stack, task))
        return END_IN_JUNK;
    return evident_fault(stack);
}

const char *stack_flaw(struct recording *recording, const struct stack *stack, struct task *task)
{
    return endings[fault_of(recording, stack, task)].flaw;
}

struct fault_count {
    struct fault_key {
        uint64_t end;
        const char *subject;
    } key;
    uint64_t samples;
};
ASSERT_KEY(struct fault_key, end, subject);
typedef MAP(struct fault_count) fault_counts;

// A stack is cut by how its event was recorded, and broken by the code at which it ends.
static void count_fault(fault_counts *faults, const struct stack_count *counted, enum stack_end end)
{
    if (end == END_OF_STACK)
        return;
    const struct stack *stack = counted->key.stack;
    struct fault_key key = {end, counted->key.event->name};
    if (endings[end].flaw == broken)
        key.subject = stack->frames[stack->depth - 1].place->dso->path;
    struct fault_count *count = map_put(faults, &key);
    if (count)
        count->samples += counted->samples;
}

static void add_faults(struct recording *recording, const fault_counts *faults, uint64_t least, struct rows *problems)
{
    vector_each (count, faults) {
        const char *kind = endings[count->key.end].flaw == cut ? "cut stacks" : "broken stacks";
        if (count->samples >= least)
            problems_add(problems, kind, pool_printable(&recording->pool, count->key.subject), count->samples,
                         endings[count->key.end].advice);
    }
}

bool add_stack_problems(struct recording *recording, struct rows *problems, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &stack_counts, task);
    fault_counts faults CLEANUP(map_free) = {0};
    if (!counts)
        return false;
    rows_each (const struct stack_count, counted, counts) {
        count_fault(&faults, counted, fault_of(recording, counted->key.stack, task));
        if (!task_continues(task, "reading stacks", -1))
            return false;
    }
    add_faults(recording, &faults, 1, problems);
    return true;
}

void add_met_stack_problems(struct recording *recording, struct rows *problems)
{
    enum { ONE_IN = 20 };
    const struct rows *counts = named_stack_counts_if_built(recording);
    fault_counts faults CLEANUP(map_free) = {0};
    uint64_t samples = 0;
    if (!counts)
        return;
    rows_each (const struct stack_count, counted, counts) {
        samples += counted->samples;
        count_fault(&faults, counted, evident_fault(counted->key.stack));
    }
    add_faults(recording, &faults, samples / ONE_IN + 1, problems);
}
