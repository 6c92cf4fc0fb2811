// A recording's samples in the order of time, each as an entry of a few words.
//
// Samples repeat themselves. Whose they are (the head) and where they are (the site) are kept once, so that each is
// turned into text once. The parts of the file are read and sorted on several threads, and merged as they are taken.
#pragma once

#include "base/parallel.h"
#include "streams/stack.h"

struct entry_head {
    struct head_key {
        const struct event *event;
        const char *comm;
        int64_t tid, cpu;
    } key;
    const struct head_text *text; // for the reader to set
};
ASSERT_KEY(struct head_key, event, comm, tid, cpu);

struct entry_site {
    uint64_t key;
    const struct stack *stack; // or NULL, and then the next two say where
    int64_t ip;
    struct location location;
    bool has_chain; // though it may be empty
    // For the reader to set.
    uint32_t uses;
    struct bytes text;
};

// What only tracepoints and memory events have. A number that was not recorded is UNKNOWN.
struct entry_details {
    struct bytes raw;
    int64_t data_address, data_src, weight, instruction_latency, third_weight;
};

struct script_entry {
    uint64_t time; // or UNKNOWN, which sorts last
    int64_t period;
    uint32_t head, site;                 // in its part's maps
    const struct entry_details *details; // or NULL
};

struct entry_part {
    VECTOR(struct script_entry) entries;
    MAP(struct entry_head) heads;
    MAP(struct entry_site) sites;
    struct arena arena;
    size_t next;
};

struct script_entries {
    struct entry_part parts[MOST_THREADS + 1]; // the last in use has the samples of a trace
    size_t part_count;
};

bool script_entries_read(struct script_entries *entries, struct recording *recording, struct task *task);
// The part whose next entry is the earliest; NULL when all are taken.
struct entry_part *script_entries_earliest(struct script_entries *entries);
void script_entries_free(struct script_entries *entries);
