// Which type and field each instruction of one binary accesses. A function is analysed when one of its addresses is
// first asked for, and no answer depends on the order of the questions. One thread at a time.
#pragma once

#include "base/task.h"
#include "binary/binary.h"

// What is not known is NULL or UNKNOWN. Exactly one of `type` and `type_reason` is set.
struct typing {
    const char *type, *field, *type_reason, *field_type, *variable;
    int64_t type_offset, type_id, member_id, type_size, field_size;
};

#define UNTYPED(reason)                                                                                                \
    {                                                                                                                  \
        .type_reason = (reason), .type_offset = UNKNOWN, .type_id = UNKNOWN, .member_id = UNKNOWN,                     \
        .type_size = UNKNOWN, .field_size = UNKNOWN                                                                    \
    }

struct analysis *analysis_create(struct binary *binary);
void analysis_free(struct analysis *analysis);

// Lives as long as the analysis. NULL only if the task failed.
const struct typing *analysis_type_at(struct analysis *analysis, uint64_t address, struct task *task);
// As analysis_type_at, for a sample whose data address lies in the static data of `data_owner`'s binary, at the
// link-time address `data_address`. Adds the variable, the array index or the enclosing object, unless that would
// contradict the instruction. Lives as long as both analyses.
const struct typing *analysis_type_with_data(struct analysis *analysis, uint64_t address, struct analysis *data_owner,
                                             uint64_t data_address, struct task *task);
