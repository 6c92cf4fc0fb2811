// The text of `perf script`. A sample is a line, or with a stack a paragraph, and a branch of a trace is a line:
//
//     COMM TID [CPU] TIME: PERIOD EVENT: DETAILS IP SYMBOL+OFFSET (PATH)
//     COMM TID [CPU] TIME: 1 branches: FLAGS IP SYMBOL+OFFSET (PATH) => IP SYMBOL+OFFSET (PATH)
//
// printf would take most of the time, so it writes only what can be kept and used again.
#pragma once

#include "sql/script/entries.h"
#include "streams/branch_stream.h"

struct kept_frame {
    struct frame key;
    struct bytes text;
};

struct script_writer {
    struct recording *recording;
    struct task *task;
    int event_width;

    struct arena arena;                   // of all the texts that are kept
    MAP(struct kept_frame) frames, spots; // a frame of a stack has its inlined functions; a spot stands on a line
    MAP(struct entry_head) branch_heads;
    size_t kept_site_bytes;
};

bool script_writer_open(struct script_writer *writer, struct recording *recording, const struct script_entries *entries,
                        struct task *task);
// Takes the part's next entry.
void script_add_sample(struct script_writer *writer, struct entry_part *part, struct text *out);
void script_add_branch(struct script_writer *writer, struct branch_stream *stream, struct text *out);
void script_writer_close(struct script_writer *writer);
