// The table from which Go's runtime prints its stacks (.gopclntab), as of Go 1.18. Stripping leaves it in place, with
// every function's name and every instruction's line.
#pragma once

#include "binary/binary.h"

// Both do nothing for a binary that has no such table.
void go_table_add_symbols(struct binary *binary);
bool go_table_line_at(struct binary *binary, uint64_t address, struct source_frame *frame);
