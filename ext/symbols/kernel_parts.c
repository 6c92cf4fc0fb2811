#include "symbols/kernel_parts.h"

#include "binary/patches.h"
#include "symbols/kernel_image.h"

#include <errno.h>

enum { LARGEST_BTF = 1 << 28 };

void kernel_parts_note_fault(struct kernel_parts *parts, const char *path, const char *reason)
{
    text_format(&parts->faults, "; %s: %s", path, reason);
}

bool kernel_parts_may_have_live_code(const struct dso *dso)
{
    return dso->list.table.symbols.count && dso->set->live_code.kcore;
}

bool kernel_parts_may_have_code(const struct dso *dso)
{
    // Without the first two, putting it together leaves the image alone.
    return !dso->parts || dso->parts->boot_files.count || kernel_parts_may_have_live_code(dso) ||
           dso->cached->binary->image->has_code;
}

uint64_t kernel_parts_hash(const struct dso *dso)
{
    const struct kernel_parts *parts = dso->parts;
    uint64_t hash = hash_bytes(dso->build_id.bytes, sizeof dso->build_id.bytes, (uintptr_t)dso->set->arch);
    hash = hash_text(dso->set->file->os_release, hash_mix(hash, dso->set->file->source.big_endian));
    hash = hash_mix(hash_mix(hash, dso->kallsyms ? dso->kallsyms->key : 0), dso->list_shift);
    vector_each (file, &parts->boot_files)
        hash = hash_text(file->copy->path, hash_bytes(&file->copy->stamp, sizeof file->copy->stamp, hash));
    struct stat status;
    if (parts->btf_path && !stat(parts->btf_path, &status)) {
        struct file_stamp stamp = file_stamp_from(&status);
        hash = hash_text(parts->btf_path, hash_bytes(&stamp, sizeof stamp, hash));
    }
    return hash_text(text_string(&parts->faults), hash_mix(hash, parts->is_btf_vouched_for));
}

uint64_t kernel_parts_memory_size(const struct kernel_parts *parts)
{
    return parts ? parts->btf_contents.count : 0;
}

// False if one was another build, and none was this one.
static bool unpack_boot_file(struct dso *kernel)
{
    struct kernel_parts *parts = kernel->parts;
    bool has_met_other_build = false;
    vector_each (file, &parts->boot_files) {
        const char *reason;
        if (!parts->image && !memory_failed()) {
            parts->image = kernel_image_unpack(kernel, file, kernel->list_shift, &parts->btf, &reason);
            if (reason)
                kernel_parts_note_fault(parts, file->copy->path, reason);
            has_met_other_build |= same_text(reason, "another build");
        }
        boot_file_close(file);
    }
    if (parts->image && parts->btf.size)
        parts->btf_source = parts->image->path;
    return parts->image || !has_met_other_build;
}

static void read_btf(struct kernel_parts *parts)
{
    enum { BTF_MAGIC = 0xeb9f };
    struct text *contents = &parts->btf_contents;
    if (!file_read_all(parts->btf_path, LARGEST_BTF, contents)) {
        kernel_parts_note_fault(parts, parts->btf_path, file_error_text(errno));
        return;
    }
    struct bytes btf = {(const uint8_t *)contents->items, contents->count};
    if (btf.size < 2 || (load_u16(btf.data, false) != BTF_MAGIC && load_u16(btf.data, true) != BTF_MAGIC)) {
        kernel_parts_note_fault(parts, parts->btf_path, "not BTF");
        return;
    }
    parts->btf = btf;
    parts->btf_source = parts->btf_path;
}

struct bytes kernel_parts_btf(struct dso *dso)
{
    struct kernel_parts *parts = dso->parts;
    pthread_mutex_lock(&parts->lock);
    if (!parts->is_read) {
        bool fits_its_neighbours = unpack_boot_file(dso);
        bool is_wanted = !parts->btf.size && parts->btf_path;
        if (is_wanted && (fits_its_neighbours || parts->is_btf_vouched_for))
            read_btf(parts);
        else if (is_wanted)
            kernel_parts_note_fault(parts, parts->btf_path, "it lies beside another build");
        parts->is_read = true;
    }
    pthread_mutex_unlock(&parts->lock);
    return parts->btf;
}

// The code has the addresses of that boot in it, so it must stay where it ran.
static struct image *image_of_live_code(const struct dso *dso)
{
    const struct mapping *mapping = &dso->first_mapping;
    bool is_kernel = dso->kind == DSO_KERNEL;
    if (!kernel_parts_may_have_live_code(dso) || (is_kernel && dso->slide))
        return NULL;
    uint64_t start = is_kernel && dso->anchor_address ? dso->anchor_address : mapping->start;
    struct bytes code = live_code_at(&dso->set->live_code, start);
    if (code.size > mapping->end - start)
        code.size = mapping->end - start;
    struct image *image = code.size ? kernel_image_empty(dso->set, dso->set->live_code.kcore->path) : NULL;
    if (image)
        image_add_section(image, ".text", is_kernel ? start : 0, code, true);
    return image;
}

// A run-time address minus the binary's.
static uint64_t load_bias(const struct dso *dso)
{
    return dso->kind == DSO_KERNEL ? dso->slide : dso->first_mapping.start;
}

// Of a module, only the code that stays loaded, and whose place its file tells.
static bool has_known_place(const struct dso *dso, uint64_t address)
{
    const struct image *image = dso->cached->binary->image;
    return dso->kind == DSO_KERNEL || !image->elf || address < image->fixed_code_size;
}

static struct bytes live_section(const void *context, const struct section *section)
{
    const struct dso *dso = context;
    if (!has_known_place(dso, section->address))
        return (struct bytes){0};
    return live_code_at(&dso->set->live_code, section->address + load_bias(dso));
}

static void apply_pokes(const struct dso *dso, bool has_own_bytes)
{
    struct binary *binary = dso->cached->binary;
    vector_each (site, &dso->set->live_code.sites) {
        uint64_t address = site->address - load_bias(dso);
        if (!image_is_code(binary->image, address) || !has_known_place(dso, address))
            continue;
        if (!site->bytes)
            binary_doubt(binary, address, site->size);
        else if (has_own_bytes)
            binary_rewrite(binary, address, (struct bytes){site->bytes, site->size});
    }
}

void kernel_parts_assemble(struct dso *dso)
{
    struct binary *binary = dso->cached->binary;
    binary->btf = kernel_parts_btf(dso);
    struct image *image = dso->parts->image;
    dso->parts->image = NULL;
    bool has_file = image || binary->image->has_code;
    if (!has_file && dso->has_listed_symbols)
        image = image_of_live_code(dso);
    if (image) {
        image_free(binary->image);
        binary->image = image;
    }
    if (has_file)
        binary_patch(binary, &(struct live_source){live_section, dso, dso->slide});
    apply_pokes(dso, has_file);
}

void kernel_parts_free(struct kernel_parts *parts)
{
    if (!parts)
        return;
    vector_each (file, &parts->boot_files)
        boot_file_close(file);
    vector_free(&parts->boot_files);
    vector_free(&parts->faults);
    vector_free(&parts->btf_contents);
    image_free(parts->image);
    free(parts->btf_path);
    free(parts);
}
