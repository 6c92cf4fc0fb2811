// The problems of events whose samples land near their cause, and not on it.
#pragma once

#include "counts/problems.h"

bool add_skid_problems(struct recording *recording, struct rows *problems, struct task *task);
