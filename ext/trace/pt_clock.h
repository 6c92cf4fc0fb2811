// The time within an Intel PT trace, in ticks of the timestamp counter. Three clocks tell it, each finer than the last:
// TSC packets give the counter itself, MTC packets count the periods of a crystal that a TMA packet has tied to it,
// and CYC packets count the core's cycles, whose length a CBR packet gives.
#pragma once

#include "trace/pt_settings.h"

// Zeroed, it knows no time.
struct pt_clock {
    uint64_t ticks;   // the time, or 0
    uint64_t counter; // by the last TSC

    bool is_tied;
    uint64_t tie_ticks;     // the time at which the crystal's period began, at the last TMA
    uint64_t crystal_count; // since then
    uint32_t crystal;       // its low bits at the last TMA or MTC,
    unsigned crystal_bits;  // this many

    uint64_t cycle_origin, cycles; // a time, and the cycles since
    unsigned core_ratio;           // the core's cycles in one of the bus's
};

// A TSC has 56 bits. `reference` is a whole reading of the counter from the same few months.
void pt_clock_take_tsc(struct pt_clock *clock, uint64_t counter, uint64_t reference);
void pt_clock_take_tma(struct pt_clock *clock, const struct pt_settings *settings, uint16_t crystal,
                       uint16_t ticks_since);
// `follows_cyc` says that the packet before counted the cycles up to this one.
void pt_clock_take_mtc(struct pt_clock *clock, const struct pt_settings *settings, uint8_t periods, bool follows_cyc);
void pt_clock_take_cbr(struct pt_clock *clock, unsigned core_ratio);
void pt_clock_take_cyc(struct pt_clock *clock, const struct pt_settings *settings, uint64_t cycles);
