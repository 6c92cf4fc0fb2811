#include "trace/pt_sync.h"

// The packet before a PSB may end in the same two bytes, so the PSB is the end of the pattern.
const uint8_t *pt_first_sync_point(struct bytes bytes)
{
    static const char pattern[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
    const uint8_t *found = memmem(bytes.data, bytes.size, pattern, PSB_SIZE), *end = bytes.data + bytes.size;
    while (found && end - found >= PSB_SIZE + 2 && !memcmp(found + PSB_SIZE, pattern, 2))
        found += 2;
    return found;
}

const uint8_t *pt_last_sync_point(struct bytes bytes)
{
    const uint8_t *last = NULL, *end = bytes.data + bytes.size;
    for (const uint8_t *found; (found = pt_first_sync_point(bytes)); last = found)
        bytes = (struct bytes){found + PSB_SIZE, end - found - PSB_SIZE};
    return last;
}
