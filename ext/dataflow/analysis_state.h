// What the files of ext/types share about an analysis.
#pragma once

#include "dataflow/analysis.h"
#include "dataflow/reason.h"
#include "types/path.h"

struct data_typing {
    struct {
        uint64_t address, owner, data_address;
    } key;
    const struct typing *typing;
};

struct analysis {
    struct type_store store;
    pointer_map functions; // from an entry in the DWARF to its verdicts
    pointer_map typings;   // by address
    pointer_map met_types; // by the ids of the types and members that typings have named
    MAP(struct data_typing) data_typings;
    struct typing untyped[REASON_COUNT];
};
