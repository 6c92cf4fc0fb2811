// Places the kernel's symbols, from a vmlinux or a kallsyms, where the recorded kernel had them.
#pragma once

#include "symbols/dso.h"

void kernel_open(struct dso *kernel, struct task *task);
// For a module whose file was not found.
void module_take_listed_symbols(struct dso *module);
bool module_address_of_offset(struct dso *module, uint64_t offset, uint64_t *address);
