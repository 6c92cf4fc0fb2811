// Source files, lines and inlined functions, through any reader of a binary. binary.h has them for the first.
#pragma once

#include "binary/debug_info.h"

// As binary_line_at.
bool lines_frame_at(struct debug_info *info, uint64_t address, struct source_frame *frame);

// These give lists that live as long as the binary, innermost first, and their lengths.
// As binary_inlines_at.
size_t lines_frames_at(struct debug_info *info, uint64_t address, const struct source_frame **frames);
// The names of the functions that are inlined at an address, which takes no line table.
size_t lines_inlined_at(struct debug_info *info, uint64_t address, const char *const **names);
