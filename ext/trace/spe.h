// Arm's Statistical Profiling Extension: each record is one sampled operation. In the samples that `spe_decoder` gives,
// a taken branch is a stack of one entry, and `raw` is the record.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

// Appends a JSON object with what a record says that no column does.
void spe_describe(struct bytes bytes, struct text *json);
