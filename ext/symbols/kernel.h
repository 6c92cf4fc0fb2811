// Places the kernel's symbols, from a vmlinux or a kallsyms, where the recorded kernel had them.
#pragma once

#include "symbols/dso.h"

void kernel_open(struct dso *kernel, struct task *task);
void module_open(struct dso *module, struct task *task);
// For a kernel or a module, once it has its symbols: finds the parts that its file lacks.
void kernel_finish_opening(struct dso *dso);
// Whether this machine runs the recorded kernel.
bool kernel_is_running(const struct dso *kernel);
bool module_address_of_offset(struct dso *module, uint64_t offset, uint64_t *address);
