// The header's optional sections: the machine, its CPUs, event names and build ids.
#pragma once

#include "perfdata/perf_file.h"

bool features_read(struct perf_file *file, struct task *task);
// An entry of the build id section, which is also a record. False if it is not one.
bool build_id_record_parse(struct perf_file *file, uint16_t misc, struct bytes body, struct recorded_build_id *entry);
