// The exports that have a file of their own. exports.c has checked the request.
#pragma once

#include "command/request.h"

void write_flame_graph(const struct request *request);
void write_heat_map(const struct request *request);
void write_folded(const struct request *request);
void write_pprof(const struct request *request);
