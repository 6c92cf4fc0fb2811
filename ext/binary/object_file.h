// Gives an object file's sections addresses, code first and in the kernel's order, and applies its relocations.
#pragma once

#include "binary/image.h"

bool object_file_link(struct image *image);
// The address of a symbol, in any kind of ELF file.
uint64_t image_symbol_address(const struct image *image, const GElf_Sym *symbol);
