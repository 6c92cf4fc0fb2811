// What decoders ask of a trace whose records have all been noted.
#include "trace/trace.h"

int64_t trace_time_of_ticks(const struct trace *trace, uint64_t ticks)
{
    const struct tick_rate *rate = &trace->tick_rate;
    if (!rate->is_known || !ticks)
        return UNKNOWN;
    if (rate->wraps)
        ticks = rate->cycles + ((ticks - rate->cycles) & rate->mask);
    return (int64_t)(rate->zero + (uint64_t)((__uint128_t)ticks * rate->multiplier >> rate->shift));
}

static const struct cpu_schedule *schedule_of(const struct trace *trace, int64_t cpu, int64_t time)
{
    uint64_t key = cpu;
    return time == UNKNOWN ? NULL : map_get(&trace->schedules, &key);
}

int64_t trace_next_arrival(const struct trace *trace, int64_t cpu, int64_t time)
{
    const struct cpu_schedule *schedule = schedule_of(trace, cpu, time);
    size_t next = schedule ? vector_count_up_to(&schedule->switches, time, time) : 0;
    if (!schedule || next == schedule->switches.count || !schedule->switches.items[next].is_arrival)
        return UNKNOWN;
    return schedule->switches.items[next].tid;
}

int64_t trace_thread_at(const struct trace *trace, int64_t cpu, int64_t time)
{
    const struct cpu_schedule *schedule = schedule_of(trace, cpu, time);
    size_t count = schedule ? vector_count_up_to(&schedule->switches, time, time) : 0;
    return count ? schedule->switches.items[count - 1].tid : UNKNOWN;
}

bool trace_thread_migrates(const struct trace *trace, int64_t tid)
{
    uint64_t key = tid;
    const struct thread_cpus *thread = map_get(&trace->threads, &key);
    return thread && thread->has_migrated;
}

int64_t trace_end_of_turn(const struct trace *trace, int64_t cpu, int64_t time, int64_t tid)
{
    enum { SOON = 1000000 };
    const struct cpu_schedule *schedule = schedule_of(trace, cpu, time);
    size_t index = schedule ? vector_count_up_to(&schedule->switches, time, time) : 0;
    for (index -= index > 0; schedule && index < schedule->switches.count; index++) {
        const struct thread_switch *change = &schedule->switches.items[index];
        if (change->time > (uint64_t)time + SOON)
            break;
        if (change->tid != tid && change->tid != UNKNOWN)
            return change->time > (uint64_t)time ? (int64_t)change->time : time;
    }
    return time;
}

bool trace_switched_between(const struct trace *trace, int64_t cpu, int64_t first_time, int64_t last_time)
{
    const struct cpu_schedule *schedule = schedule_of(trace, cpu, first_time);
    return schedule && vector_count_up_to(&schedule->switches, time, first_time) !=
                           vector_count_up_to(&schedule->switches, time, last_time);
}

bool trace_was_lost_anywhere(const struct trace *trace, int64_t first_time, int64_t last_time)
{
    size_t before = vector_count_up_to(&trace->losses, order, first_time);
    return vector_count_up_to(&trace->losses, order, last_time) > before ||
           (before && trace->losses.items[before - 1].open);
}

static bool has_loss_between(const loss_lists *lists, uint64_t key, uint64_t after, uint64_t last)
{
    const struct loss_list *list = map_get(lists, &key);
    return list && numbers_count_up_to(&list->orders, last) > numbers_count_up_to(&list->orders, after);
}

bool trace_was_lost_between(const struct trace *trace, const struct trace_chunk *earlier,
                            const struct trace_chunk *later, int64_t tid)
{
    return has_loss_between(&trace->queue_losses, earlier->queue, earlier->order, later->order) ||
           has_loss_between(&trace->queue_losses, later->queue, earlier->order, later->order) ||
           has_loss_between(&trace->thread_losses, tid, earlier->order, later->order);
}
