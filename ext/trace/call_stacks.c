#include "trace/call_stacks.h"

enum { DEEPEST_STACK = 1 << 14, FARTHEST_RETURN = 256 };

// `step` is NULL for a call that was not seen to return.
static void finish(struct call_stacks *stacks, const struct call_stack *stack, struct traced_call call,
                   const struct trace_step *step)
{
    if (!stacks->keeps_finished)
        return;
    call.return_time = step ? step->context.time : UNKNOWN;
    call.work = !step ? (struct traced_work){UNKNOWN, UNKNOWN, UNKNOWN}
                      : (struct traced_work){stack->work.instructions - call.work.instructions,
                                             stack->work.cycles - call.work.cycles, stack->work.gaps - call.work.gaps};
    (void)vector_push(&stacks->finished, call);
}

// Leaves `count` calls open. The outermost of the others returns with `step`.
static void unwind(struct call_stacks *stacks, struct call_stack *stack, size_t count, const struct trace_step *step)
{
    for (; stack->calls.count > count; stack->calls.count--, stack->depth--)
        finish(stacks, stack, *vector_last(&stack->calls), stack->calls.count == count + 1 ? step : NULL);
}

// Which calls returned in trace that was lost is not known, so a later return must not be taken for theirs.
static void give_up_calls(struct call_stacks *stacks, struct call_stack *stack)
{
    unwind(stacks, stack, 0, NULL);
    stack->depth = 0;
}

static bool has_left_its_cpu(const struct call_stack *stack, const struct trace_steps *steps, int64_t time)
{
    if (stack->cpu != steps->cpu || !steps->trace->has_timestamps)
        return stack->cpu != steps->cpu;
    return trace_switched_between(steps->trace, steps->cpu, stack->time, time);
}

// Since the thread's last step. Chunks of whole CPUs overlap in time, so its turns elsewhere come before or after.
static bool may_have_run_unseen(const struct call_stack *stack, const struct trace_steps *steps,
                                const struct trace_step *step, bool is_other_thread)
{
    const struct trace *trace = steps->trace;
    int64_t tid = (int64_t)stack->key;
    if (stack->chunk != steps->chunk && trace_was_lost_between(trace, stack->chunk, steps->chunk, tid))
        return true;
    if (steps->is_in_time_order)
        return trace_was_lost_anywhere(trace, stack->time, step->start_time) &&
               has_left_its_cpu(stack, steps, step->start_time);
    return steps->chunk->is_of_whole_cpu && trace_thread_migrates(trace, tid) &&
           (is_other_thread || stack->chunk != steps->chunk || has_left_its_cpu(stack, steps, step->start_time));
}

int64_t call_stacks_begin_step(struct call_stacks *stacks, const struct trace_steps *steps,
                               const struct trace_step *step)
{
    uint64_t tid = step->context.tid;
    bool is_other_thread = !stacks->current || stacks->current->key != tid;
    if (is_other_thread)
        stacks->current = map_put(&stacks->threads, &tid);
    struct call_stack *stack = stacks->current;
    if (!stack)
        return UNKNOWN;
    stack->work.gaps += step->begins;
    bool may_have_paused = is_other_thread || step->begins || stack->chunk != steps->chunk;
    if (may_have_paused && stack->chunk && may_have_run_unseen(stack, steps, step, is_other_thread))
        give_up_calls(stacks, stack);
    stack->chunk = steps->chunk;
    stack->cpu = steps->cpu;
    stack->time = step->context.time;
    if (step->follows_loss) {
        give_up_calls(stacks, stack);
    } else if (step->begins && stack->calls.count) {
        // What interrupted a thread unseen is over, even if the thread goes on elsewhere.
        const struct traced_call *call = vector_last(&stack->calls);
        if (call->return_address == step->start || (call->kind != BRANCH_CALL && call->to_ip == UNKNOWN))
            unwind(stacks, stack, stack->calls.count - 1, call->return_address == step->start ? step : NULL);
    }
    return stack->depth;
}

static void enter(struct call_stacks *stacks, struct call_stack *stack, const struct trace_step *step, int64_t cpu)
{
    if (stack->calls.count == DEEPEST_STACK) {
        stack->calls.count /= 2;
        for (size_t index = 0; index < stack->calls.count; index++) {
            finish(stacks, stack, stack->calls.items[index], NULL);
            stack->calls.items[index] = stack->calls.items[index + stack->calls.count];
        }
    }
    (void)vector_push(&stack->calls, (struct traced_call){step_last_id(step), step->id, cpu, (int64_t)step->last,
                                                          step->target, ++stack->depth, step->next, step->context,
                                                          step->kind, stack->work, UNKNOWN});
}

static void leave(struct call_stacks *stacks, struct call_stack *stack, const struct trace_step *step)
{
    // A function cannot return past an exception; a return from an exception ends the newest one, wherever it goes.
    bool is_return = step->kind == BRANCH_RETURN;
    for (size_t index = stack->calls.count; index-- && stack->calls.count - index <= FARTHEST_RETURN;) {
        const struct traced_call *call = &stack->calls.items[index];
        bool is_call = call->kind == BRANCH_CALL;
        if (is_return && !is_call)
            return;
        if (is_return ? step->target == UNKNOWN || call->return_address == (uint64_t)step->target : !is_call) {
            unwind(stacks, stack, index, step);
            return;
        }
    }
    // It was called before the trace began.
    if (!is_return)
        unwind(stacks, stack, 0, NULL);
    stack->depth -= !stack->calls.count;
}

int64_t call_stacks_end_step(struct call_stacks *stacks, const struct trace_steps *steps, const struct trace_step *step)
{
    struct call_stack *stack = stacks->current;
    if (!stack)
        return UNKNOWN;
    stack->work.instructions += step->count;
    stack->work.cycles += step->cycles;
    switch (step->kind) {
    case BRANCH_CALL:
        // x86 code finds its own address with a call to the next instruction.
        if ((uint64_t)step->target != step->next)
            enter(stacks, stack, step, steps->cpu);
        break;
    case BRANCH_SYSCALL:
    case BRANCH_INT:
    case BRANCH_HW_INT:
    case BRANCH_ASYNC: enter(stacks, stack, step, steps->cpu); break;
    case BRANCH_RETURN:
    case BRANCH_SYSRET:
    case BRANCH_IRET: leave(stacks, stack, step); break;
    default: break;
    }
    int64_t depth = stack->depth;
    if (step->precedes_loss)
        give_up_calls(stacks, stack);
    return depth;
}

void call_stacks_clear(struct call_stacks *stacks)
{
    vector_each (stack, &stacks->threads) {
        unwind(stacks, stack, 0, NULL);
        vector_free(&stack->calls);
    }
    map_free(&stacks->threads);
    stacks->current = NULL;
}

void call_stacks_free(struct call_stacks *stacks)
{
    stacks->keeps_finished = false;
    call_stacks_clear(stacks);
    vector_free(&stacks->finished);
}
