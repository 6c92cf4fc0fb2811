// The structs, unions and classes of a recording: those that its binaries name, and unnamed ones that it has samples
// in.
#pragma once

#include "streams/recording.h"
#include "types/layout.h"

struct known_type {
    struct analysis *analysis;
    struct type *type;
};
typedef VECTOR(struct known_type) known_types;

// By the id of the type or of one of its members, among the types that a typing has named. False if it is not there.
bool recording_met_type(struct recording *recording, int64_t id, struct known_type *found);
// Appends each once. It may leave out those that do not have the name, or have no such id; NULL and UNKNOWN allow any.
bool recording_find_types(struct recording *recording, const char *name, int64_t id, known_types *types,
                          struct task *task);
