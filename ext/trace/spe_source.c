#include "trace/spe_source.h"

#include "perfdata/data_source.h"

enum { SOURCE_COUNT = 20, NUMBER_ANY_CACHE = 11, NUMBER_LFB = 12, NUMBER_RAM = 13 };

#define LEVELS(flags) ((uint64_t)(flags) << SOURCE_LEVELS)
#define FOUND_IN(number) (LEVELS(PERF_MEM_LVL_HIT) | (uint64_t)(number) << SOURCE_LEVEL_NUMBER)
#define SNOOP(result) ((uint64_t)PERF_MEM_SNOOP_##result << SOURCE_SNOOP)
#define PEER (2ULL << SOURCE_SNOOP_MORE)
#define REMOTE (1ULL << SOURCE_REMOTE)

#define OWN_L1 (FOUND_IN(1) | LEVELS(PERF_MEM_LVL_L1) | SNOOP(NONE))
#define OWN_L2 (FOUND_IN(2) | LEVELS(PERF_MEM_LVL_L2) | SNOOP(NONE))
#define OTHER_CORE (FOUND_IN(2) | LEVELS(PERF_MEM_LVL_L2) | PEER)
#define L3 (FOUND_IN(3) | LEVELS(PERF_MEM_LVL_L3))
#define OTHER_CHIP (FOUND_IN(NUMBER_ANY_CACHE) | REMOTE | PEER)
#define RAM (FOUND_IN(NUMBER_RAM) | LEVELS(PERF_MEM_LVL_LOC_RAM) | SNOOP(NONE))

static const uint64_t arm_sources[SOURCE_COUNT] = {
    [0] = OWN_L1,           [8] = OWN_L2,     [9] = OTHER_CORE,  [10] = L3 | PEER,
    [11] = L3 | SNOOP(HIT), [12] = L3 | PEER, [13] = OTHER_CHIP, [14] = RAM};

static const uint64_t ampere_one_sources[SOURCE_COUNT] = {
    [0] = OTHER_CORE, [3] = L3 | SNOOP(HIT), [5] = OTHER_CHIP, [7] = RAM, [8] = OWN_L1, [9] = OWN_L2};

const uint64_t *spe_sources_of_processor(uint64_t midr)
{
    enum { ARM = 0x41, MICROSOFT = 0x6d, AMPERE = 0xc0, AMPERE_1A = 0xac4 };
    // Neoverse N1 to N3 and V1 to V3; Cortex-A78, A715, A720, A725, X1, X1C, X3, X4 and X925.
    static const uint16_t arm_parts[] = {0xd0c, 0xd49, 0xd8e, 0xd40, 0xd4f, 0xd84, 0xd83, 0xd41, 0xd4b,
                                         0xd4d, 0xd81, 0xd87, 0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85};
    unsigned implementer = bits(midr, 24, 8), part = bits(midr, 4, 12);
    for (size_t index = 0; index < LENGTH(arm_parts); index++)
        if ((implementer == ARM || implementer == MICROSOFT) && part == arm_parts[index])
            return arm_sources;
    return implementer == AMPERE && part == AMPERE_1A ? ampere_one_sources : NULL;
}

// The events name the last cache that was asked, and whether it had the data.
static uint64_t source_from_events(uint64_t events)
{
    static const struct {
        uint32_t access, miss, level;
    } caches[] = {{SPE_LAST_LEVEL_ACCESS, SPE_LAST_LEVEL_MISS, PERF_MEM_LVL_L3},
                  {SPE_L2_ACCESS, SPE_L2_MISS, PERF_MEM_LVL_L2},
                  {SPE_L1_ACCESS, SPE_L1_REFILL, PERF_MEM_LVL_L1}};
    uint64_t remote = events & SPE_REMOTE_ACCESS ? REMOTE : 0;
    bool hit_l1 = (events & (SPE_L1_ACCESS | SPE_L1_REFILL)) == SPE_L1_ACCESS;
    if ((events & SPE_RECENTLY_FETCHED) && !hit_l1)
        return remote | FOUND_IN(NUMBER_LFB) | LEVELS(PERF_MEM_LVL_LFB);
    for (size_t index = 0; index < LENGTH(caches); index++)
        if (events & (caches[index].access | caches[index].miss))
            return remote |
                   LEVELS(caches[index].level | (events & caches[index].miss ? PERF_MEM_LVL_MISS : PERF_MEM_LVL_HIT));
    return remote;
}

// From SPE 1.4 on, the events say whether another cache had the data, and had changed it. Changed data that was not
// snooped is in the core's own cache.
static uint64_t with_snoop_events(uint64_t word, uint64_t events)
{
    const uint64_t any_snoop = low_bits(5) << SOURCE_SNOOP | PEER;
    if (!(events & SPE_DATA_SNOOPED))
        return word;
    if (events & SPE_DATA_MODIFIED)
        return (word & ~any_snoop) | SNOOP(HITM);
    return word & PEER ? word : (word & ~any_snoop) | SNOOP(HIT);
}

int64_t spe_data_source(const uint64_t *sources, unsigned operation, int64_t source, uint64_t events)
{
    bool is_store = operation & 1, is_atomic = (operation & 0xe2) == 0x02 && (operation & 0x0c);
    uint64_t word = is_store ? PERF_MEM_OP_STORE : PERF_MEM_OP_LOAD;
    // The designs that name sources name none for stores, whose events say only where the store was buffered.
    if (!sources || !is_store)
        word |= sources && (uint64_t)source < SOURCE_COUNT && sources[source] ? sources[source]
                                                                              : source_from_events(events);
    word = with_snoop_events(word, events);
    if (is_atomic)
        word |= (uint64_t)PERF_MEM_LOCK_LOCKED << SOURCE_LOCK;
    if (events & (SPE_TLB_ACCESS | SPE_TLB_WALK))
        word |= (uint64_t)(PERF_MEM_TLB_WK | (events & SPE_TLB_WALK ? PERF_MEM_TLB_MISS : PERF_MEM_TLB_HIT))
                << SOURCE_TLB;
    else
        word |= (uint64_t)PERF_MEM_TLB_NA << SOURCE_TLB;
    return (int64_t)word;
}
