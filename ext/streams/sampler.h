// What the recorded machine can record, so that advice names only commands that run there.
#pragma once

#include "streams/recording.h"

// Never NULL: a machine with no PMU that fits gets one without commands.
const struct sampler *recording_sampler(const struct recording *recording);
