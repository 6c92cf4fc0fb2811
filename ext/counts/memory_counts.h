// Memory samples counted by where their data came from.
#pragma once

#include "counts/sample_counts.h"
#include "perfdata/data_source.h"

struct memory_count {
    struct memory_count_key {
        const struct event *event;
        const void *where;         // the place, or the dso of a symbol
        uint64_t detail;           // the typing's hash, or the symbol's address
        struct data_source source; // encodings that give the same words share a row
    } key;
    struct measures sums;
    struct place *place;
    const struct typing *typing;
};
ASSERT_KEY(struct memory_count_key, event, where, detail, source);

// Rows of struct memory_count. In the second, a place stands for its symbol.
extern const struct row_source memory_counts, memory_symbol_counts;

// `perf record -d` gives every event a data_src, which says nothing unless the event is about memory.
ALWAYS_INLINE bool is_memory_sample(const struct sample *sample)
{
    const uint64_t operations = PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE | PERF_MEM_OP_PFETCH | PERF_MEM_OP_EXEC;
    return sample->data_src != UNKNOWN &&
           ((sample->data_src & operations) || data_source_decode(sample->data_src).level);
}

bool recording_may_have_memory_samples(struct recording *recording, struct task *task);
