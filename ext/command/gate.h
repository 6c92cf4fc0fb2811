// `--fail-above`: a diff as a check that a script can act on.
#pragma once

#include "command/request.h"

bool is_diff(const char *report);
// Says on stderr what is significantly slower by more than the request allows. False if anything is.
bool passes_gate(const struct request *request, const char *report);
