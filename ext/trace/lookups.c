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

int64_t trace_thread_at(const struct trace *trace, int64_t cpu, int64_t time)
{
    uint64_t key = cpu;
    const struct cpu_schedule *schedule = time == UNKNOWN ? NULL : map_get(&trace->schedules, &key);
    size_t count = schedule ? vector_count_up_to(&schedule->switches, time, time) : 0;
    return count ? schedule->switches.items[count - 1].tid : UNKNOWN;
}

bool trace_thread_migrates(const struct trace *trace, int64_t tid)
{
    uint64_t key = tid;
    const struct thread_cpus *thread = map_get(&trace->threads, &key);
    return thread && thread->has_migrated;
}

bool trace_was_lost_between(const struct trace *trace, const struct trace_chunk *earlier,
                            const struct trace_chunk *later, int64_t tid)
{
    size_t index = vector_count_up_to(&trace->losses, order, earlier->order);
    for (; index < trace->losses.count && trace->losses.items[index].order <= later->order; index++) {
        const struct trace_loss *loss = &trace->losses.items[index];
        if (loss->queue == earlier->queue || loss->queue == later->queue || loss->tid == tid)
            return true;
    }
    return false;
}
