// Fits a kernel that has no symbols of its own to a kallsyms.
#pragma once

#include "binary/boot_file.h"
#include "symbols/dso.h"

// One for the recorded machine, with no sections yet.
struct image *kernel_image_empty(const struct dso_set *set, const char *name);
// Gives the reason if the kallsyms is not that of the stripped vmlinux. `shift` is a listed address minus the linker's.
const char *kernel_image_fit(const struct image *image, const struct symbol_table *listed, uint64_t *shift);
// The `shift` that a boot file will have once it is unpacked.
uint64_t kernel_image_expected_shift(const struct dso *kernel, const struct boot_file *file);
// NULL, with the reason, unless it is the kernel that ran and has that shift. Any thread may call it.
struct image *kernel_image_unpack(const struct dso *kernel, const struct boot_file *file, uint64_t shift,
                                  struct bytes *btf, const char **reason);
