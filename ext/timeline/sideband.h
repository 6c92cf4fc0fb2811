// The one pass over a recording that gathers everything but its samples.
#pragma once

#include "timeline/timeline.h"

struct timeline *sideband_read(struct recording *recording, struct task *task);
