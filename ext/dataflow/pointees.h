// What the types say of the memory behind an access or a pointer, in the form that a lineage keeps.
#pragma once

#include "dataflow/lineage.h"
#include "dataflow/verdicts.h"

// These give NULL if nothing is known. The results are kept in the function's store.
const struct pointee *pointee_of_access(struct function *function, uint32_t step, struct choice choice);
// `expected` is the type that the pointer is passed as, or NULL. `length` is how many bytes are used there, or 0.
const struct pointee *pointee_of_pointer(struct function *function, struct value pointer, uint32_t step,
                                         struct type *expected, uint64_t length);

// A local variable of the program's own code that holds a node's value, or NULL.
const char *local_holding(struct function *function, uint32_t node);
