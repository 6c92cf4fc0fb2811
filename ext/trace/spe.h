// Decodes Arm's Statistical Profiling Extension: each record is one sampled operation.
#pragma once

#include "trace/gaps.h"
#include "trace/payload.h"

struct spe_reader {
    struct trace_gaps *gaps; // may be NULL
    const uint64_t *sources; // see spe_sources_of_processor
    int64_t next_id;
    uint8_t branch[BRANCH_ENTRY_SIZE];
    struct payload payload;
};

// False if the chunk has nothing that the filter wants.
bool spe_reader_start(struct spe_reader *reader, const struct trace *trace, const struct trace_chunk *chunk,
                      const struct trace_filter *filter);
// False at the end of the chunk, and on an error. A taken branch is a stack of one entry, and `raw` is the record. The
// pid and the moment are left to the caller.
bool spe_read(struct spe_reader *reader, struct sample *sample, struct task *task);
// Appends a JSON object with what a record says that no column does.
void spe_describe(struct bytes bytes, struct text *json);
