#include "symbols/kernel_image.h"

static const char other_kallsyms[] = "the kallsyms is of another build";

struct image *kernel_image_empty(const struct dso_set *set, const char *name)
{
    return image_without_file(name, set->arch->elf_machine, set->arch->address_size, set->file->source.big_endian);
}

// 0 if it is not listed.
static uint64_t listed_address(const struct symbol_table *listed, const char *name)
{
    const struct symbol *symbol = symbol_table_scan_for(listed, name);
    return symbol ? symbol->address : 0;
}

// A kallsyms without variables may begin at _stext, which follows the boot header.
static uint64_t listed_start(const struct dso *kernel)
{
    uint64_t start = listed_address(&kernel->list.table, "_text");
    if (start)
        return start;
    start = listed_address(&kernel->list.table, "_stext");
    return start ? start - kernel->set->arch->kernel_header_size : 0;
}

static bool find_shift(const struct image *image, const struct symbol_table *listed, uint64_t *shift)
{
    uint64_t start = listed_address(listed, "_text");
    vector_each (segment, &image->segments) {
        if (start && segment->is_code) {
            *shift = start - segment->address;
            return true;
        }
    }
    GElf_Shdr text = {0};
    start = listed_address(listed, "_stext");
    bool is_found = start && image_find_section(image, ".text", &text);
    *shift = start - text.sh_addr;
    return is_found;
}

const char *kernel_image_fit(const struct image *image, const struct symbol_table *listed, uint64_t *shift)
{
    if (!find_shift(image, listed, shift))
        return "the kallsyms does not say where its code begins";
    // The notes follow all code and constants, so they lie elsewhere in nearly any other build.
    GElf_Shdr notes;
    uint64_t listed_notes = listed_address(listed, "__start_notes");
    if (listed_notes && image_find_section(image, ".notes", &notes) && listed_notes - *shift != notes.sh_addr)
        return other_kallsyms;
    return NULL;
}

uint64_t kernel_image_expected_shift(const struct dso *kernel, const struct boot_file *file)
{
    uint64_t linked = file->link_address ? file->link_address : kernel->set->arch->kernel_link_address;
    uint64_t start = listed_start(kernel);
    return linked && start ? start - linked : 0;
}

// A flat image, and the listed address of its first byte.
struct flat_kernel {
    struct bytes bytes;
    const struct symbol_table *listed;
    uint64_t start;
};

// Empty unless both symbols are listed and within the image.
static struct bytes bytes_between(const struct flat_kernel *flat, const char *first, const char *last)
{
    uint64_t from = listed_address(flat->listed, first) - flat->start;
    uint64_t to = listed_address(flat->listed, last) - flat->start;
    if (from >= to || to > flat->bytes.size)
        return (struct bytes){0};
    return (struct bytes){flat->bytes.data + from, to - from};
}

static bool has_build_id_note(struct bytes bytes, const struct build_id *id)
{
    uint8_t note[sizeof "GNU" + sizeof id->bytes] = "GNU";
    memcpy(note + sizeof "GNU", id->bytes, id->size);
    return memmem(bytes.data, bytes.size, note, sizeof "GNU" + id->size);
}

static bool has_banner(struct bytes bytes, const char *release)
{
    LOCAL_TEXT(banner);
    text_format(&banner, "Linux version %s ", release);
    return memmem(bytes.data, bytes.size, text_string(&banner), banner.count);
}

static const char *refusal_without_id(const struct dso *kernel, struct bytes plain)
{
    const char *release = kernel->set->file->os_release;
    return release && !has_banner(plain, release) ? "another release" : NULL;
}

static const char *flat_refusal(const struct dso *kernel, const struct flat_kernel *flat)
{
    if (!kernel->build_id.size)
        return refusal_without_id(kernel, flat->bytes);
    struct bytes notes = bytes_between(flat, "__start_notes", "__stop_notes");
    if (notes.size && has_build_id_note(notes, &kernel->build_id))
        return NULL;
    if (!has_build_id_note(flat->bytes, &kernel->build_id))
        return "another build";
    return listed_address(flat->listed, "__start_notes") ? other_kallsyms : NULL;
}

static void add_flat_sections(struct image *image, const struct flat_kernel *flat, uint64_t address)
{
    const uint8_t *first = flat->bytes.data, *end = first + flat->bytes.size;
    struct bytes code = bytes_between(flat, "_stext", "_etext");
    struct bytes init = bytes_between(flat, "_sinittext", "_einittext");
    const uint8_t *code_end = code.size ? code.data + code.size : end;
    if (!init.size || init.data < code_end)
        init = (struct bytes){end, 0};
    const uint8_t *const bounds[] = {first, code_end, init.data, init.data + init.size, end};
    static const char *const names[] = {".text", ".rodata", ".init.text", ".data"};
    for (size_t i = 0; i < LENGTH(names); i++)
        image_add_section(image, names[i], address + (bounds[i] - first),
                          (struct bytes){bounds[i], bounds[i + 1] - bounds[i]}, ends_with(names[i], ".text"));
    uint64_t stored_end = flat->start + flat->bytes.size, listed_end = listed_address(flat->listed, "_end");
    if (listed_end > stored_end)
        image_add_section(image, ".bss", address + flat->bytes.size, (struct bytes){NULL, listed_end - stored_end},
                          false);
}

// Takes over `plain`, as the next does.
static struct image *open_flat(const struct dso *kernel, const char *path, struct text plain, uint64_t shift,
                               struct bytes *btf, const char **reason)
{
    struct flat_kernel flat = {{(uint8_t *)plain.items, plain.count}, &kernel->list.table, listed_start(kernel)};
    *reason = flat.start ? flat_refusal(kernel, &flat) : "it needs a kallsyms";
    struct image *image = *reason ? NULL : kernel_image_empty(kernel->set, path);
    if (!image) {
        free(plain.items);
        return NULL;
    }
    image->memory = plain.items;
    image->bytes = flat.bytes;
    add_flat_sections(image, &flat, flat.start - shift);
    *btf = bytes_between(&flat, "__start_BTF", "__stop_BTF");
    return image;
}

static const char *elf_refusal(const struct dso *kernel, const struct image *image, uint64_t expected_shift)
{
    if (kernel->build_id.size && !build_id_equals(&kernel->build_id, &image->build_id))
        return "another build";
    const char *refusal = kernel->build_id.size ? NULL : refusal_without_id(kernel, image->bytes);
    if (refusal || !kernel->list.table.symbols.count)
        return refusal;
    uint64_t shift;
    refusal = kernel_image_fit(image, &kernel->list.table, &shift);
    if (!refusal && shift != expected_shift)
        return "linked at an unusual address; unpack it, and give vmlinux=FILE";
    return refusal;
}

static struct image *open_elf(const struct dso *kernel, const char *path, struct text plain, uint64_t shift,
                              struct bytes *btf, const char **reason)
{
    struct image *image = image_from_memory(path, plain.items, plain.count);
    *reason = image ? elf_refusal(kernel, image, shift) : "damaged";
    if (*reason) {
        image_free(image);
        return NULL;
    }
    *btf = image_section_bytes(image, ".BTF");
    return image;
}

struct image *kernel_image_unpack(const struct dso *kernel, const struct boot_file *file, uint64_t shift,
                                  struct bytes *btf, const char **reason)
{
    struct text plain = {0};
    *reason = boot_file_unpack(file, &plain);
    if (*reason || !plain.count) {
        free(plain.items);
        return NULL;
    }
    if (plain.count >= SELFMAG && !memcmp(plain.items, ELFMAG, SELFMAG))
        return open_elf(kernel, file->copy->path, plain, shift, btf, reason);
    return open_flat(kernel, file->copy->path, plain, shift, btf, reason);
}
