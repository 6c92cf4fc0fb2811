// What the files of ext/dataflow share about an analysis.
#pragma once

#include "binary/debug_info.h"
#include "dataflow/reason.h"
#include "types/source.h"
#include "types/typing.h"

// What an address in this binary's data adds to an instruction, which may be in any binary. It is kept with the data's
// analysis, as its text is. The code's analysis may be freed first, so that is known only by a number.
struct data_typing {
    struct data_typing_key {
        uint64_t code_analysis, address, data_address;
    } key;
    const struct typing *typing; // NULL if it adds nothing
};
ASSERT_KEY(struct data_typing_key, code_analysis, address, data_address);

struct analysis {
    struct binary *binary;
    struct debug_info *debug_info;
    uint64_t number;  // no other analysis has had it
    bool is_borrower; // so its source belongs to another analysis
    bool reads_btf, keeps_lineages;
    struct type_store store;
    pointer_map functions; // see analysis_study
    pointer_map typings;   // by address
    pointer_map met_types; // see analysis_met_type
    MAP(struct data_typing) data_typings;
    struct typing untyped[REASON_COUNT];
    const struct choice *recent_choices[1024];
};

struct analysis *analysis_create_with(struct debug_info *info, struct type_source *source);

// Ready to work for the task.
static inline struct type_store *analysis_store(struct analysis *analysis, struct task *task)
{
    type_store_set_task(&analysis->store, task);
    return &analysis->store;
}
