// The one pass over a recording that gathers everything but its samples.
#pragma once

#include "timeline/timeline.h"

struct timeline *sideband_read(struct dso_set *dsos, unsigned threads, struct task *task);
