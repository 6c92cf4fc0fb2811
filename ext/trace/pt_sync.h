// Finding Intel PT's sync point, the PSB: a pattern that no other packets can form.
#pragma once

#include "base/cursor.h"

// No packet is longer.
enum { PSB_SIZE = 16 };

// NULL if the bytes hold no whole PSB.
const uint8_t *pt_first_sync_point(struct bytes bytes);
const uint8_t *pt_last_sync_point(struct bytes bytes);
