// Chooses where each column of a grid goes, and how wide it is.
//
// On a terminal, a report loses the columns that are empty, and those that are constant go to its caption. If the rest
// are too wide, those that say least are left out, and names are shortened. The top rows decide how wide a name needs
// to be, since they are the ones that are read.
#pragma once

#include "command/grid.h"

enum { COLUMN_GAP = 2 };

// False if a query has too many columns for a line.
bool grid_fit(struct grid *grid);

// Where a heading that is too wide for its column is broken in two: the size of its first line.
size_t heading_break(const char *name);
