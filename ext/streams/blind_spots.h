// When a CPU's records are missing. A wait that overlaps such a time may have ended and begun again unseen.
//
// The kernel tells of a loss only when it next has room, so the blind spot runs from the CPU's record before that to
// the notice. A loss that no notice followed runs to the end. A CPU that was not recorded is always blind.
#pragma once

#include "streams/wait_events.h"

enum { ANY_CPU = -1 };

struct blind_spot {
    uint64_t start, end;
};

struct cpu_blind_spots {
    int64_t key;                     // a CPU, or ANY_CPU for those of all
    VECTOR(struct blind_spot) spots; // sorted by start; each end is the latest so far
};

struct blind_spots {
    MAP(struct cpu_blind_spots) cpus;
    bool lacks_cpus;
};

bool blind_spots_find(struct blind_spots *blind, const struct wait_decoder *decoder, struct task *task);
void blind_spots_free(struct blind_spots *blind);
bool blind_spots_search(const struct blind_spots *blind, int64_t cpu, uint64_t start, uint64_t end);

// `cpu` is ANY_CPU unless the thread cannot have moved.
static inline bool blind_spots_overlap(const struct blind_spots *blind, int64_t cpu, uint64_t start, uint64_t end)
{
    return (blind->lacks_cpus && cpu == ANY_CPU) || (blind->cpus.count && blind_spots_search(blind, cpu, start, end));
}
