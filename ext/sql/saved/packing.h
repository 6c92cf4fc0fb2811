// Packs each column of a part in the coding that suits it. See format.h.
#pragma once

#include "sql/saved/gathering.h"

// Columns must be packed from left to right.
bool pack_column(struct gathered_part *part, size_t index, struct text *blob);
// One zstd frame, with a checksum.
bool pack_bytes(const struct text *bytes, struct text *blob);
