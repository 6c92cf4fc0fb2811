#include "trace/pt_clock.h"

enum { TSC_BITS = 56, TMA_BITS = 16, MTC_BITS = 8 };

static void count_cycles_from_here(struct pt_clock *clock)
{
    clock->cycle_origin = clock->ticks;
    clock->cycles = 0;
}

static uint64_t ticks_of_crystal(const struct pt_settings *settings, uint64_t count)
{
    return count * settings->ticks_numerator / settings->ticks_denominator;
}

void pt_clock_take_tsc(struct pt_clock *clock, uint64_t counter, uint64_t reference)
{
    clock->counter = reference + sign_extend(counter - reference, TSC_BITS);
    clock->ticks = clock->counter;
    clock->is_tied = false;
    count_cycles_from_here(clock);
}

void pt_clock_take_tma(struct pt_clock *clock, const struct pt_settings *settings, uint16_t crystal,
                       uint16_t ticks_since)
{
    if (!clock->counter || !settings->ticks_numerator || !settings->ticks_denominator)
        return;
    uint32_t into_period = crystal & low_bits(settings->mtc_shift);
    clock->is_tied = true;
    clock->tie_ticks = clock->counter - ticks_since - ticks_of_crystal(settings, into_period);
    clock->crystal_count = 0;
    clock->crystal = crystal - into_period;
    clock->crystal_bits = TMA_BITS;
}

void pt_clock_take_mtc(struct pt_clock *clock, const struct pt_settings *settings, uint8_t periods, bool follows_cyc)
{
    if (!clock->is_tied)
        return;
    uint32_t crystal = (uint32_t)periods << settings->mtc_shift;
    unsigned crystal_bits = settings->mtc_shift + MTC_BITS;
    unsigned shared_bits = crystal_bits < clock->crystal_bits ? crystal_bits : clock->crystal_bits;
    // At least one period has passed, so equal bits have gone all the way round.
    clock->crystal_count += ((crystal - clock->crystal - 1) & low_bits(shared_bits)) + 1;
    clock->crystal = crystal;
    clock->crystal_bits = crystal_bits;
    clock->ticks = clock->tie_ticks + ticks_of_crystal(settings, clock->crystal_count);
    if (follows_cyc)
        count_cycles_from_here(clock);
}

void pt_clock_take_cbr(struct pt_clock *clock, unsigned core_ratio)
{
    if (core_ratio != clock->core_ratio)
        count_cycles_from_here(clock);
    clock->core_ratio = core_ratio;
}

void pt_clock_take_cyc(struct pt_clock *clock, const struct pt_settings *settings, uint64_t cycles)
{
    clock->cycles += cycles;
    if (!clock->cycle_origin || !clock->core_ratio)
        return;
    uint64_t ticks = clock->cycle_origin + clock->cycles * settings->nominal_ratio / clock->core_ratio;
    if (ticks > clock->ticks)
        clock->ticks = ticks;
}
