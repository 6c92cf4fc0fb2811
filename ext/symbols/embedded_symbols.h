// simpleperf and hiperf store the symbols that were hit in the recording itself.
#pragma once

#include "symbols/dso.h"

void embedded_symbols_load(struct dso *dso, struct task *task);
