// The kernel's code as it ran, where the recording has it: `perf record --kcore` keeps a copy of it.
#pragma once

#include "binary/image.h"

struct live_code {
    struct image *kcore; // NULL if there is none
};

// `recording` is the path of the file or folder.
void live_code_open(struct live_code *live, const char *recording);
void live_code_free(struct live_code *live);
// From a run-time address on; empty if the recording does not have it. Any thread may call it.
struct bytes live_code_at(const struct live_code *live, uint64_t ip);
