// The stores of a function, by the nodes whose values they may store.
#pragma once

#include "dataflow/function.h"

struct node_pair {
    uint64_t node;
    uint32_t other;
};
typedef VECTOR(struct node_pair) node_pairs;
typedef VECTOR(uint64_t) use_positions;

struct stored_nodes {
    node_pairs stores; // a node, and the position of a use that stores it
    node_pairs merges; // a node, and a merge that it is an input of
};

bool stored_nodes_open(struct stored_nodes *stored, const struct function *function);
void stored_nodes_close(struct stored_nodes *stored);
// Gives the uses, in their order, that store a node on at least some paths.
void stored_nodes_find(const struct stored_nodes *stored, uint32_t node, use_positions *uses);
