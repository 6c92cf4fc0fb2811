// Names, lines and unwind tables for code that was compiled at run time.
#pragma once

#include "binary/frame_rules.h"
#include "symbols/dso.h"

// Reads the jitdump that `marker` maps, and appends a mapping for each piece of its code. A missing file only sets the
// dso's status.
bool jitdump_load(struct dso *dso, const struct mapping *marker, mapping_list *code_mappings);
void jit_map_load(struct dso *dso);
// Whether a process has a map of its own. The places that were tried are watched with `parent_map`.
bool jit_map_exists(struct dso *parent_map, int64_t pid);

// Whether it is one of the files that `perf inject --jit` makes.
bool jit_is_injected(const char *path);
// False unless the dso is a jitdump or an injected file, and has a line there. It must be open.
bool jit_line_at(struct dso *dso, uint64_t address, struct source_frame *frame);
// NULL unless the dso is a jitdump, and has an unwind table there.
const struct frame_rules *jit_frame_rules(struct dso *dso, uint64_t address);
