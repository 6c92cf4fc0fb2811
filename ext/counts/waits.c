#include "counts/waits.h"

void wait_sums_add(struct wait_sums *sums, const struct wait_sums *more)
{
    if (more->waits && (more->max_wait > sums->max_wait || !sums->waits)) {
        sums->max_wait = more->max_wait;
        sums->max_start = more->max_start;
    }
    sums->waits += more->waits;
    sums->wait_time += more->wait_time;
    sums->unmeasured += more->unmeasured;
    sums->has_totals |= more->has_totals;
}

// Underscores in front only mark a function's inner variants.
static bool is_named(const char *name, const char *prefixes)
{
    return name && starts_with_any(name + strspn(name, "_"), prefixes);
}

static const char *symbol_of(const struct frame *frame, struct task *task)
{
    return place_with_symbol(frame->place, task) ? frame->place->symbol : NULL;
}

// The kernel marks these by their section, which a list of symbols does not show.
static bool is_kernel_locking(const char *symbol)
{
    static const char prefixes[] =
        "mutex_lock ww_mutex_lock down_ rwsem_down raw_spin_lock raw_read_lock raw_write_lock raw_spin_rq_lock do_raw_ "
        "queued_ native_queued_ pv_queued_ rt_mutex_ rtlock_ rt_spin_lock rt_read_lock rt_write_lock rwbase_ "
        "percpu_down_ percpu_rwsem_wait perf_trace_ traceiter_ trace_contention_ ";
    return is_named(symbol, prefixes) || (symbol && same_text(symbol + strspn(symbol, "_"), "down"));
}

static bool is_kernel_scheduling(const char *symbol)
{
    static const char prefixes[] = "schedule preempt_schedule io_schedule cond_resched ";
    return is_named(symbol, prefixes) || is_kernel_locking(symbol);
}

static bool is_in_thread_library(const struct frame *frame, struct task *task)
{
    static const char libraries[] = "libc.so libc-2. libpthread libstdc++ libc++ ld-musl ";
    // As they are named when linked statically, or compiled from a header.
    static const char functions[] =
        "pthread_ sem_ new_sem_ GI_ lll_ futex_ gthread_ syscall_ std::mutex std::recursive_ std::timed_mutex "
        "std::shared_ std::__shared_mutex std::__glibcxx_rwlock std::scoped_lock std::condition_variable "
        "std::__condvar std::thread::join std::lock_guard "
        "std::unique_lock std::sys:: std::sync:: runtime.futex ";
    return is_named(frame->place->dso_name, libraries) || is_named(symbol_of(frame, task), functions);
}

size_t frames_of_kernel_lock(const struct stack *stack, struct task *task)
{
    size_t depth = 0;
    while (depth < stack->depth && is_kernel_locking(symbol_of(&stack->frames[depth], task)))
        depth++;
    return depth;
}

static bool is_kernel_frame(const struct frame *frame)
{
    return is_kernel_address(frame->ip) || frame->place->dso->kind == DSO_KERNEL;
}

size_t frames_of_kernel(const struct stack *stack)
{
    size_t depth = 0;
    while (depth < stack->depth && is_kernel_frame(&stack->frames[depth]))
        depth++;
    return depth;
}

size_t frames_of_blocking(const struct stack *stack, struct task *task)
{
    size_t user_start = frames_of_kernel(stack), depth = user_start;
    while (depth < stack->depth && is_in_thread_library(&stack->frames[depth], task))
        depth++;
    if (depth < stack->depth && stack->frames[depth].place->dso->kind != DSO_NOWHERE)
        return depth;
    if (user_start < stack->depth)
        return user_start;
    for (depth = 0; depth < stack->depth && is_kernel_scheduling(symbol_of(&stack->frames[depth], task));)
        depth++;
    return depth;
}

const char *frame_function(const struct stack *stack, size_t depth, struct task *task)
{
    if (!stack || depth >= stack->depth)
        return NULL;
    const struct place *place = stack->frames[depth].place;
    if (symbol_of(&stack->frames[depth], task) || !place->dso_name)
        return place->symbol;
    return *place->dso_name == '[' ? place->dso_name : pool_format(&place->dso->set->pool, "[%s]", place->dso_name);
}

// The function of its own binary that a frame's call goes to, unless that is a stub for another's.
static const char *function_called(struct place *place, struct task *task)
{
    int64_t address = place->kind == PLACE_OF_RETURN ? place_instruction_address(place, task) : UNKNOWN;
    struct instruction call;
    if (address == UNKNOWN || !binary_decode(dso_binary(place->dso), address, &call) ||
        call.branch_kind != BRANCH_CALL || call.branch_target == UNKNOWN)
        return NULL;
    struct place target = place_make((struct location){place->dso, call.branch_target}, PLACE_OF_ADDRESS);
    const struct frame frame = {call.branch_target, &target};
    const char *symbol = symbol_of(&frame, task);
    if (!symbol || ends_with(symbol, "@plt") || strstr(symbol, ".plt_call.") || is_in_thread_library(&frame, task))
        return NULL;
    return symbol;
}

const char *blocking_caller(const struct stack *stack, struct task *task)
{
    size_t depth = frames_of_blocking(stack, task);
    // A library without frame pointers hides its caller from the chain, but the next frame's call still names that.
    bool follows_library = depth > frames_of_kernel(stack) && depth < stack->depth;
    const char *hidden = follows_library ? function_called(stack->frames[depth].place, task) : NULL;
    return hidden ? hidden : frame_function(stack, depth, task);
}
