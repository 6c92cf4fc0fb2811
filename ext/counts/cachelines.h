// Memory samples counted by cache line. One line of memory may have several addresses: it goes by the first one used.
#pragma once

#include "perfdata/data_source.h"
#include "streams/recording.h"
#include "symbols/place.h"
#include "timeline/resolver.h"

// The samples of one line that have all of this in common.
struct line_tally {
    struct line_tally_key {
        struct location code;
        uint32_t line;
        int32_t cpu, tid; // -1 if not recorded
        uint32_t detail;  // see line_tally_offset and those after it
    } key;
    uint64_t samples, weight;
    uint64_t moment; // of the first
};
ASSERT_KEY(struct line_tally_key, code, line, cpu, tid, detail);

static inline unsigned line_tally_offset(const struct line_tally *tally)
{
    return tally->key.detail >> 19;
}

static inline unsigned line_tally_event(const struct line_tally *tally)
{
    return bits(tally->key.detail, 5, 14);
}

static inline unsigned line_tally_use(const struct line_tally *tally)
{
    return bits(tally->key.detail, 0, 5);
}

struct cacheline {
    const struct space *space;
    int64_t pid; // only for a process that mapped nothing, and so has no space
    uint64_t address;
    const struct line_tally *tallies;
    uint32_t tally_count;
    int64_t contention; // how many loads found it in another core's cache
    double percent;     // its share of that of all lines
    int64_t rank;       // counted from 1
};

struct line_sums {
    int64_t samples, loads, stores, hitm, local_hitm, remote_hitm, peer, total_weight;
};

// The samples of one line that a row of `cacheline_accesses` stands for.
struct line_access {
    struct line_access_key {
        const struct event *event;
        struct place *place;
        int64_t offset, cpu, tid;
    } key;
    struct line_sums sums;
};
ASSERT_KEY(struct line_access_key, event, place, offset, cpu, tid);
typedef MAP(struct line_access) line_accesses;

// An instruction, and what it accessed in a line.
struct line_visit {
    struct place *place;
    const struct typing *typing;
    const char *data_symbol;
    int64_t offset;
};

enum { WORST_LINE_COUNT = 1000 };

// Rows of struct cacheline, by rank: all of them, the contended ones, and the first WORST_LINE_COUNT of those. Each
// takes far less memory than the one before.
extern const struct row_source all_cachelines, contended_cachelines, worst_cachelines;

// Types the places of all these lines at once, on several threads.
bool cachelines_prepare_types(struct recording *recording, const struct rows *lines, struct task *task);

void line_sums_add(struct line_sums *sums, const struct line_tally *tally);
// Replaces the contents of `accesses`.
bool cacheline_list_accesses(const struct cacheline *line, line_accesses *accesses, struct task *task);
// The resolver needs recording_add_static_layers.
bool cacheline_describe(const struct cacheline *line, struct place *place, int64_t offset, struct resolver *resolver,
                        struct line_visit *side, struct task *task);
