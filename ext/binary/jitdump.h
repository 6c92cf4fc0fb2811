// The jit-PID.dump file, in which a JIT compiler logs the code that it makes and moves.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

struct jit_code {
    uint64_t address, size, time;
    const char *name; // points into the contents
};

struct jitdump {
    VECTOR(struct jit_code) codes; // in the order logged
    bool has_cpu_timestamps;
};

// Returns the reason if the contents are no jitdump. A record that was cut off ends the list.
const char *jitdump_parse(struct bytes contents, struct jitdump *dump);
