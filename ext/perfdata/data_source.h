// A sample's data_src in words that do not depend on the processor or on the age of the kernel.
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "perfdata/format.h"

// The strings are static. What is not available is NULL or UNKNOWN.
struct data_source {
    const char *op, *level, *snoop, *tlb;
    int64_t hit, locked, hops, remote;
};
ASSERT_KEY(struct data_source, op, level, snoop, tlb, hit, locked, hops, remote);

struct data_source data_source_decode(int64_t data_src);

// What an access did to its cache line, as a set of these.
enum {
    LINE_LOAD = 1,
    LINE_STORE = 2,
    LINE_HITM = 4,
    LINE_PEER = 8,
    LINE_REMOTE = 16,
    LINE_CONTENDED = LINE_HITM | LINE_PEER
};

unsigned data_source_line_use(int64_t data_src);

// The fields of data_src, by their lowest bit.
enum {
    SOURCE_OP = 0,
    SOURCE_LEVELS = 5,
    SOURCE_SNOOP = 19,
    SOURCE_LOCK = 24,
    SOURCE_TLB = 26,
    SOURCE_LEVEL_NUMBER = 33,
    SOURCE_REMOTE = 37,
    SOURCE_SNOOP_MORE = 38,
    SOURCE_HOPS = 43,
};

#define SOURCE_HITM_BIT (1ULL << (SOURCE_SNOOP + 4))
#define SOURCE_PEER_BIT (1ULL << (SOURCE_SNOOP_MORE + 1))

// LINE_HITM and LINE_PEER, which only loads have. Intel gives stores a HITM too from Sapphire Rapids on;
// leaving those out keeps counts comparable among processors, and with perf c2c.
static inline unsigned data_source_contended_use(int64_t data_src)
{
    if (data_src == UNKNOWN || (data_src & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)) == PERF_MEM_OP_STORE)
        return 0;
    return (data_src & SOURCE_HITM_BIT ? LINE_HITM : 0) | (data_src & SOURCE_PEER_BIT ? LINE_PEER : 0);
}

// One for HITM plus one for peer.
static inline unsigned data_source_contention(int64_t data_src)
{
    unsigned use = data_source_contended_use(data_src);
    return ((use & LINE_HITM) != 0) + ((use & LINE_PEER) != 0);
}
