// The owner of some memory is the nearest member or variable of the program's own that holds it.
#pragma once

#include "types/generic.h"
#include "types/path.h"

// Exactly one of `name` and `reason` is set. The text lives as long as the recording.
struct owner {
    const char *name;     // `Type.member`, a variable's name, or a type's if all of it is meant
    const char *function; // that has the variable, if it is a local one
    const char *reason;
    int64_t member_id; // UNKNOWN unless it is a member
};

#define UNOWNED(why) ((struct owner){.reason = (why), .member_id = UNKNOWN})

// How much of the memory at a probe's offset is used.
enum reach_of_use {
    USE_IS_ACCESS, // the probe is of the sampled instruction itself
    USE_IS_EXACT,  // what the probe describes, or the scalar there
    USE_IS_OPEN,   // the probe's length, or else any of the objects that start there
};

// Names the part of `type` that is the program's own and holds the memory. False if there is none. `global` is the
// variable, if it is one: it stands for a struct that has no name.
bool owner_within(struct type *type, const char *global, const struct probe *probe, enum reach_of_use use,
                  const struct ownership_rules *rules, struct owner *owner);
// Whether the memory at a probe's offset is, or starts, an object of type `inner`.
bool type_has_at(struct type *type, const struct probe *probe, struct type *inner);
