// The structs, unions and classes of a recording: those that its binaries name, and unnamed ones that it has samples
// in.
#pragma once

#include "streams/recording.h"
#include "types/layout.h"

// Appends each once, with its `id` and `name` set. It may leave out those that do not have the name, or where neither
// the type nor a member has the id; NULL and UNKNOWN allow any.
bool recording_find_types(struct recording *recording, const char *name, int64_t id, type_list *types,
                          struct task *task);
