// Whole-buffer decompression: kernel modules, .gnu_debugdata and debug sections.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

bool is_compressed(struct bytes bytes);
// xz or zstd, up to 1 GiB.
bool decompress(struct bytes bytes, struct text *plain);
// zlib or zstd, of a known size. libelf's own inflation takes three times as long, and 0.188 lacks zstd.
bool decompress_section(struct bytes bytes, void *plain, size_t size);
