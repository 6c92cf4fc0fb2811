// Whole-buffer decompression: kernel modules, .gnu_debugdata and zstd debug sections.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

bool is_compressed(struct bytes bytes);
// xz or zstd, up to 1 GiB.
bool decompress(struct bytes bytes, struct text *plain);
