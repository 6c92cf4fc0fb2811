#include "symbols/kernel_search.h"

#include "btf/source.h"
#include "symbols/kernel.h"
#include "symbols/kernel_image.h"
#include "symbols/kernel_parts.h"

#include <unistd.h>

static void try_boot_file(struct dso *kernel, const char *path)
{
    struct kernel_parts *parts = kernel->parts;
    if (!path)
        return;
    watch_add(&kernel->watch, path);
    vector_each (other, &parts->boot_files)
        if (file_stamp_matches(&other->copy->stamp, path))
            return;
    struct boot_file file;
    const char *reason, *release = kernel->set->file->os_release;
    if (!boot_file_open(&file, path, &reason)) {
        if (reason)
            kernel_parts_note_fault(parts, path, reason);
    } else if (*file.release && release && !same_text(file.release, release)) {
        kernel_parts_note_fault(parts, path, "another release");
        boot_file_close(&file);
    } else if (!vector_push(&parts->boot_files, file)) {
        boot_file_close(&file);
    }
}

static void try_boot_folder(struct dso *kernel, const char *root, const char *folder)
{
    static const char *const names[] = {"vmlinuz", "Image", "vmlinux"}, *const endings[] = {"", ".gz", ".xz"};
    static const char *const bare_names[] = {"vmlinuz",  "vmlinuz-linux", "bzImage", "Image",
                                             "Image.gz", "zImage",        "uImage"};
    struct pool *pool = &kernel->set->pool;
    const char *release = kernel->set->file->os_release;
    for (size_t name = 0; release && name < LENGTH(names); name++)
        for (size_t ending = 0; ending < LENGTH(endings); ending++)
            try_boot_file(kernel,
                          pool_format(pool, "%s%s/%s-%s%s", root, folder, names[name], release, endings[ending]));
    for (size_t name = 0; name < LENGTH(bare_names); name++)
        try_boot_file(kernel, pool_format(pool, "%s%s/%s", root, folder, bare_names[name]));
}

static void try_installed_boot_files(struct dso *kernel, const char *root)
{
    const char *release = kernel->set->file->os_release;
    if (release)
        try_boot_file(kernel, pool_format(&kernel->set->pool, "%s/lib/modules/%s/vmlinuz", root, release));
    try_boot_folder(kernel, root, "/boot");
}

static void find_boot_files(struct dso *kernel)
{
    const struct search_paths *paths = &kernel->set->options->search;
    try_boot_file(kernel, kernel->given_file);
    vector_each (folder, &paths->folders)
        try_boot_folder(kernel, *folder, "");
    if (paths->symfs)
        try_installed_boot_files(kernel, paths->symfs);
    // An upgrade may keep the release, so nothing but a build id vouches for this machine's files.
    if (kernel->build_id.size && (!paths->symfs || kernel_is_running(kernel)))
        try_installed_boot_files(kernel, "");
    if (kernel->parts->boot_files.count)
        kernel->list_shift = kernel_image_expected_shift(kernel, kernel->parts->boot_files.items);
}

// BTF does not say which build it is of, but sysfs has the build id beside it.
static bool try_btf(struct dso *dso, const char *root)
{
    struct pool *pool = &dso->set->pool;
    bool is_kernel = dso->kind == DSO_KERNEL;
    const char *name = is_kernel ? "vmlinux" : pool_intern(pool, dso->name + 1, strcspn(dso->name + 1, "]"));
    if (!name || strchr(name, '/'))
        return false;
    const char *path = pool_format(pool, "%s/sys/kernel/btf/%s", root, name);
    const char *notes = is_kernel ? pool_format(pool, "%s/sys/kernel/notes", root)
                                  : pool_format(pool, "%s/sys/module/%s/notes/.note.gnu.build-id", root, name);
    if (!path || !notes)
        return false;
    if (*root)
        watch_add(&dso->watch, path);
    if (access(path, F_OK))
        return false;
    struct build_id id = build_id_in_notes(notes, dso->set->file->source.big_endian);
    bool has_both_ids = id.size && dso->build_id.size;
    if (has_both_ids && !build_id_equals(&id, &dso->build_id)) {
        kernel_parts_note_fault(dso->parts, path, "of another build");
        return false;
    }
    dso->parts->btf_path = memory_copy_text(path);
    dso->parts->is_btf_vouched_for = has_both_ids || !*root;
    return true;
}

static void find_btf(struct dso *dso)
{
    const char *symfs = dso->set->options->search.symfs;
    if (kernel_is_running(dso->set->kernel) && try_btf(dso, ""))
        return;
    if (symfs)
        try_btf(dso, symfs);
}

static void create_binary(struct dso *dso)
{
    struct image *nothing = kernel_image_empty(dso->set, dso->path);
    struct binary *binary = nothing ? binary_create(nothing, NULL) : NULL;
    dso->cached = binary ? cached_binary_create(binary) : NULL;
    dso->has_listed_symbols = dso->cached;
}

void kernel_search_for_parts(struct dso *dso)
{
    struct kernel_parts *parts = memory_zeroed(1, sizeof *parts);
    if (!parts)
        return;
    *parts = (struct kernel_parts){.lock = PTHREAD_MUTEX_INITIALIZER};
    dso->parts = parts;
    if (dso->kind == DSO_KERNEL && !dso->cached)
        find_boot_files(dso);
    if (!dso->cached || !dso->cached->binary->btf.size)
        find_btf(dso);
    if (!dso->cached && (parts->boot_files.count || parts->btf_path || kernel_parts_may_have_live_code(dso)))
        create_binary(dso);
    if (!dso->cached) {
        dso_note_status(dso, "%s%s", dso->status, text_string(&parts->faults));
        kernel_parts_free(parts);
        dso->parts = NULL;
        return;
    }
    struct binary *binary = dso->cached->binary;
    dso->cached->owner = dso;
    dso->cached->parts = parts;
    dso->cached->kallsyms = kallsyms_hold(dso->kallsyms);
    dso->may_have_types |= binary->btf.size || parts->boot_files.count || parts->btf_path;
    binary->is_kernel = true;
    if (dso->has_listed_symbols) {
        binary->listed_symbols = dso_listed_symbols(dso);
        binary->listed_shift = dso->list_shift;
    }
    parts->btf = binary->btf;
    if (parts->btf.size)
        parts->btf_source = binary->image->path;
}

void kernel_search_describe(struct dso *dso)
{
    struct pool *pool = &dso->set->pool;
    struct binary *binary = cached_binary_whole(dso->cached);
    const struct kernel_parts *parts = dso->parts;
    const char *faults = parts ? text_string(&parts->faults) : "";
    if (binary_has_dwarf(binary))
        return;
    bool has_code = dso_binary(dso), has_btf = btf_is_readable(binary);
    if (!has_btf && binary_has_btf(binary))
        faults = pool_format(pool, "%s; its BTF is damaged, too new, or made for another kernel", faults);
    else if (!has_btf && binary->btf.size)
        faults = pool_format(pool, "%s; its BTF needs the kernel's", faults);
    if (!faults)
        return;
    if (has_code)
        dso->file = pool_printable(pool, binary->image->path);
    if (has_btf)
        dso->debug_file = pool_printable(pool, parts ? parts->btf_source : binary->image->path);
    if (!has_code && !dso_symbols(dso)->symbols.count)
        dso_note_status(dso, "%s%s%s", dso->status, faults, has_btf ? "; types from BTF" : "");
    else if (!has_code)
        dso_note_status(dso, "%s%s%s", has_btf ? "types from BTF, but no code; " : "", dso->status, faults);
    else if (has_btf)
        dso_note_status(dso, "types from BTF, and no lines");
    else
        dso_note_status(dso, "no debug information: %s%s", dso->search_status, faults);
}
