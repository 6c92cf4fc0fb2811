// The text of `perf script`. A sample is a line, or with a stack a paragraph, and a branch of a trace is a line:
//
//     COMM TID [CPU] TIME: PERIOD EVENT: DETAILS IP SYMBOL+OFFSET (PATH)
//     COMM TID [CPU] TIME: 1 branches: FLAGS IP SYMBOL+OFFSET (PATH) => IP SYMBOL+OFFSET (PATH)
//
// printf would take most of the time, so it writes only what can be kept and used again.
#pragma once

#include "sql/script/site_texts.h"
#include "streams/branch_stream.h"

struct script_writer {
    struct recording *recording;
    struct task *task;
    int event_width;
    struct site_texts sites;
    MAP(struct entry_head) branch_heads;
    struct arena arena; // of the heads' texts
};

bool script_writer_open(struct script_writer *writer, struct recording *recording, const struct script_entries *entries,
                        struct task *task);
// Takes the part's next entry.
void script_add_sample(struct script_writer *writer, struct entry_part *part, struct text *out);
void script_add_branch(struct script_writer *writer, struct branch_stream *stream, struct text *out);
void script_writer_close(struct script_writer *writer);
