// Which operand of a computed address is the pointer, and which only an index or a distance. Types tell where there are
// any. In code without them, a pointer is what some instruction accesses memory through.
#pragma once

#include "dataflow/views.h"

struct bases {
    struct function *function;
    uint8_t *states; // for each node
};

bool bases_open(struct bases *bases, struct function *function);
void bases_close(struct bases *bases);

// The nodes that a sum or an aligned address may point into the same object as. Returns how many: two if the code does
// not show which, and none if the node is of another kind or no pointer.
unsigned bases_of(struct bases *bases, uint32_t index, uint32_t found[2]);
