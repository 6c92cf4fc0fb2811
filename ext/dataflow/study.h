// What an analysis keeps of each function. The function is decoded and its dataflow run once, for all its parts.
#pragma once

#include "dataflow/flow.h"
#include "dataflow/verdicts.h"

struct kept_verdict {
    uint64_t address;
    const struct choice *choice;
};

// A part is empty if the function is too large or too tangled for it.
struct study {
    struct flow_steps flow;
    struct {
        const struct kept_verdict *items; // by address; none unless the source of types describes the function
        size_t count;
    } verdicts;
    bool has_sought_lineage; // only a query for owners asks for it
    const struct lineage *lineage;
};

enum study_scope { STUDY_IF_DESCRIBED, STUDY_ANY };

// Of the function around an address. NULL if there is none within the scope, or if the task failed.
const struct study *analysis_study(struct analysis *analysis, uint64_t address, enum study_scope scope);
