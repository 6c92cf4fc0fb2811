// What lineage.c and lineage_calls.c share while they turn a function into a lineage.
#pragma once

#include "dataflow/bases.h"
#include "dataflow/pointees.h"
#include "dataflow/stored_nodes.h"

struct lineage_builder {
    struct function *function;
    const verdict_list *verdicts;
    struct bases bases;
    struct stored_nodes stored;
    uint32_t *node_links;      // for each node, counted from 1
    VECTOR(uint32_t) unlinked; // nodes whose links have no inputs yet
    VECTOR(struct link) links;
    VECTOR(uint32_t) inputs;
    VECTOR(struct lineage_access) accesses;
    VECTOR(struct lineage_call) calls;
    VECTOR(struct frame_store) stores;
    VECTOR(uint32_t) returned[2];
    VECTOR(uint64_t) code_addresses;
};

// lineage.c
// `verdicts` is empty for a function without types. NULL if the task failed.
const struct lineage *function_lineage(struct function *function, const verdict_list *verdicts);
// These return the new link, or LINK_UNKNOWN after a failed allocation.
uint32_t link_add(struct lineage_builder *builder, struct link link, const uint32_t *inputs, size_t count);
// `expected` and `length` are as for pointee_of_pointer.
uint32_t link_pointer(struct lineage_builder *builder, struct value value, uint32_t step, struct type *expected,
                      uint64_t length);

// lineage_calls.c
bool step_leaves_function(const struct function *function, const struct step *step);
// Where a call through a register or the GOT goes, as far as the dataflow knows.
struct value indirect_target(const struct function *function, uint32_t index);
// Adds the call, jump or return at a step for which that holds.
void link_exit(struct lineage_builder *builder, uint32_t index);
// Whether a register that would hold a call's result is known to keep what it held.
bool call_keeps_register(struct function *function, const struct node *result);
