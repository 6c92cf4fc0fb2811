// Whole-buffer decompression: kernels, modules, .gnu_debugdata and debug sections.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

// With gzip, lzma, xz or zstd.
bool is_compressed(struct bytes bytes);
// Up to 1 GiB. It is quickest if `plain`, which is empty, already has room for the result.
bool decompress(struct bytes bytes, struct text *plain);
// zlib or zstd, of a known size. libelf's own inflation takes three times as long, and 0.188 lacks zstd.
bool decompress_section(struct bytes bytes, void *plain, size_t size);
