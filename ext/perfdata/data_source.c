#include "perfdata/data_source.h"

enum { HOPS_SAME_NODE = 1, SNOOP_FORWARD = 1, SNOOP_PEER = 2 };
enum {
    REMOTE_RAM = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2,
    REMOTE_CACHE = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
};

struct named_bits {
    unsigned mask;
    const char *name;
};

// The list ends with a mask of 0.
static const char *first_name(const struct named_bits *list, uint64_t value)
{
    while (list->mask && !(value & list->mask))
        list++;
    return list->name;
}

static const char *op_name(uint64_t op)
{
    static const struct named_bits names[] = {{PERF_MEM_OP_STORE, "store"},
                                              {PERF_MEM_OP_LOAD, "load"},
                                              {PERF_MEM_OP_PFETCH, "prefetch"},
                                              {PERF_MEM_OP_EXEC, "exec"},
                                              {0}};
    return first_name(names, op);
}

static const char *level_name(uint64_t levels, uint64_t number)
{
    static const char *const numbered[16] = {NULL,       "L1",  "L2", "L3",    "L4",  "MHB", "MSC", "L0",
                                             "uncached", "CXL", "IO", "cache", "LFB", "RAM", "PMEM"};
    static const struct named_bits names[] = {
        {PERF_MEM_LVL_UNC, "uncached"}, {PERF_MEM_LVL_IO, "IO"}, {PERF_MEM_LVL_LOC_RAM | REMOTE_RAM, "RAM"},
        {REMOTE_CACHE, "cache"},        {PERF_MEM_LVL_L3, "L3"}, {PERF_MEM_LVL_L2, "L2"},
        {PERF_MEM_LVL_LFB, "LFB"},      {PERF_MEM_LVL_L1, "L1"}, {0}};
    // Intel gives a remote cache the number of L3 or L4, and one kind of remote RAM that of L3.
    bool number_misleads = (levels & (REMOTE_RAM | REMOTE_CACHE)) && (number == 3 || number == 4);
    return numbered[number] && !number_misleads ? numbered[number] : first_name(names, levels);
}

static const char *snoop_name(uint64_t source)
{
    enum { MORE = 5 };
    static const struct named_bits names[] = {{PERF_MEM_SNOOP_HITM, "hitm"},
                                              {SNOOP_PEER << MORE, "peer"},
                                              {SNOOP_FORWARD << MORE, "fwd"},
                                              {PERF_MEM_SNOOP_HIT, "hit"},
                                              {PERF_MEM_SNOOP_MISS, "miss"},
                                              {PERF_MEM_SNOOP_NONE, "none"},
                                              {0}};
    return first_name(names, bits(source, SOURCE_SNOOP, MORE) | bits(source, SOURCE_SNOOP_MORE, 2) << MORE);
}

static const char *tlb_name(uint64_t tlb)
{
    static const char *const hits[] = {"hit", "L1 hit", "L2 hit", "hit"};
    if (tlb & PERF_MEM_TLB_HIT)
        return hits[bits(tlb, 3, 2)];
    return tlb & (PERF_MEM_TLB_WK | PERF_MEM_TLB_OS | PERF_MEM_TLB_MISS) ? "miss" : NULL;
}

// POWER and AMD call another core of the same node remote, and tell it apart by its hops.
static bool is_remote(uint64_t source)
{
    uint64_t hops = bits(source, SOURCE_HOPS, 3);
    if (hops)
        return hops > HOPS_SAME_NODE;
    return bits(source, SOURCE_REMOTE, 1) || (bits(source, SOURCE_LEVELS, 14) & (REMOTE_RAM | REMOTE_CACHE));
}

struct data_source data_source_decode(int64_t data_src)
{
    uint64_t source = data_src == UNKNOWN ? 0 : (uint64_t)data_src;
    uint64_t levels = bits(source, SOURCE_LEVELS, 14), hops = bits(source, SOURCE_HOPS, 3);
    struct data_source words = {.op = op_name(bits(source, SOURCE_OP, 5)),
                                .level = level_name(levels, bits(source, SOURCE_LEVEL_NUMBER, 4)),
                                .snoop = snoop_name(source),
                                .tlb = tlb_name(bits(source, SOURCE_TLB, 7)),
                                .hit = UNKNOWN,
                                .locked = UNKNOWN,
                                .hops = hops ? (int64_t)hops - 1 : UNKNOWN,
                                .remote = UNKNOWN};
    // A level number alone says where the data was found.
    if (words.level || (levels & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)))
        words.hit = (levels & PERF_MEM_LVL_HIT) || !(levels & PERF_MEM_LVL_MISS);
    // After a miss, nothing says where the data came from.
    if (is_remote(source) || (words.level && words.hit))
        words.remote = is_remote(source);
    // No bit says "not locked". A driver that knows leaves the field empty and fills that of the TLB; POWER's fills
    // neither.
    uint64_t lock = bits(source, SOURCE_LOCK, 2);
    if (lock & PERF_MEM_LOCK_LOCKED)
        words.locked = 1;
    else if (words.op && !lock && bits(source, SOURCE_TLB, 7))
        words.locked = 0;
    return words;
}

unsigned data_source_line_use(int64_t data_src)
{
    uint64_t source = data_src == UNKNOWN ? 0 : (uint64_t)data_src;
    unsigned use = data_source_contended_use(data_src);
    if (source & PERF_MEM_OP_LOAD)
        use |= LINE_LOAD;
    if (source & PERF_MEM_OP_STORE)
        use |= LINE_STORE;
    if (is_remote(source))
        use |= LINE_REMOTE;
    return use;
}
