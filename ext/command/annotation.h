// `dtprof annotate`: a function's instructions, between its source lines.
#pragma once

#include "command/request.h"

// The subject's functions, or else all that have samples, the hottest first.
void show_annotation(const struct request *request);
