// The kernel's code as it ran, where the recording has it: `perf record --kcore` keeps a copy of all of it, and a text
// poke tells of one change to it.
#pragma once

#include "binary/image.h"

struct text_poke {
    uint64_t address, time; // 0 if the time is not known
    struct bytes before, after;
};

// What was at a poked address while samples were taken.
struct poked_site {
    uint64_t address, size;
    const uint8_t *bytes; // NULL if they changed meanwhile
};

struct live_code {
    struct image *kcore; // NULL if there is none
    VECTOR(struct text_poke) pokes;
    VECTOR(struct poked_site) sites;
};

// Call it once `pokes` is complete. `recording` is the path of the file or folder; the times are those of its first and
// last samples, or 0.
void live_code_open(struct live_code *live, const char *recording, uint64_t first_time, uint64_t last_time);
void live_code_free(struct live_code *live);
// From a run-time address on; empty if the recording has no copy of it. Any thread may call it.
struct bytes live_code_at(const struct live_code *live, uint64_t ip);

static inline bool live_code_exists(const struct live_code *live)
{
    return live->kcore || live->sites.count;
}
