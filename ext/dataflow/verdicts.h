// The stages that need types: from a function's symbolic values to a verdict on each access.
#pragma once

#include "dataflow/views.h"

struct verdict {
    uint64_t address;
    struct choice choice;
};
typedef VECTOR(struct verdict) verdict_list;

// Appends the verdicts by address. False if the function is too large or too tangled, or if the task failed.
bool function_verdicts(struct function *function, verdict_list *verdicts);

// For a view of a whole variable: the local one that it is. NULL if it is static.
const struct variable_piece *local_object_of(const struct function *function, const struct view *view);
