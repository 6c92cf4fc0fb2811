// A kernel or a module that no one file describes, put together: symbols from a kallsyms, code from a
// stripped vmlinux, a boot file, a kcore and text pokes, and BTF from one of those or from /sys/kernel/btf.
//
// Opening only chooses the places. They are read when a query first needs code or types, so that names stay cheap.
// Later recordings that choose the same places share the kernel, unless they have code of their own.
#pragma once

#include "binary/boot_file.h"
#include "symbols/dso.h"

struct kernel_parts {
    VECTOR(struct boot_file) boot_files; // any of which may turn out to be another build
    char *btf_path;                      // for when the code has no BTF with it
    bool is_btf_vouched_for;             // by a build id
    struct text faults;                  // places that did not do, each after "; "

    pthread_mutex_t lock; // a module's thread may need the kernel's BTF
    bool is_read;
    struct image *image; // until the binary takes it
    struct bytes btf;
    struct text btf_contents;
    const char *btf_source;
};

void kernel_parts_note_fault(struct kernel_parts *parts, const char *path, const char *reason);
bool kernel_parts_may_have_live_code(const struct dso *dso);
// It reads none of them.
bool kernel_parts_may_have_code(const struct dso *dso);
// Differs if the binary that they make may.
uint64_t kernel_parts_hash(const struct dso *dso);
uint64_t kernel_parts_memory_size(const struct kernel_parts *parts);
// Its BTF, which may be empty. Any thread may call it.
struct bytes kernel_parts_btf(struct dso *dso);
// Puts the code that ran and the BTF into its binary.
void kernel_parts_assemble(struct dso *dso);
void kernel_parts_free(struct kernel_parts *parts);
