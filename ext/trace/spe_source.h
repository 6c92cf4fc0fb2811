// Where an SPE record's data came from, as the data_src of other processors would say it.
#pragma once

#include "base/cursor.h"

// The bits of a record's events packet.
enum spe_event {
    SPE_L1_ACCESS = 1 << 2,
    SPE_L1_REFILL = 1 << 3,
    SPE_TLB_ACCESS = 1 << 4,
    SPE_TLB_WALK = 1 << 5,
    SPE_NOT_TAKEN = 1 << 6,
    SPE_MISPREDICTED = 1 << 7,
    SPE_LAST_LEVEL_ACCESS = 1 << 8,
    SPE_LAST_LEVEL_MISS = 1 << 9,
    SPE_REMOTE_ACCESS = 1 << 10,
    SPE_L2_ACCESS = 1 << 19,
    SPE_L2_MISS = 1 << 20,
    SPE_DATA_MODIFIED = 1 << 21,
    SPE_RECENTLY_FETCHED = 1 << 22,
    SPE_DATA_SNOOPED = 1 << 23,
};

// Each design numbers its data sources in its own way. NULL for one that is not known.
const uint64_t *spe_sources_of_processor(uint64_t midr);
// `operation` is the payload of a load or store packet. `source` may be UNKNOWN.
int64_t spe_data_source(const uint64_t *sources, unsigned operation, int64_t source, uint64_t events);
