#include "binary/image.h"

#include "binary/decompress.h"
#include "binary/object_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>

enum { LARGEST_OBJECT_FILE = 1 << 30, MOST_COMPRESSION = 1024 };

static const char *section_name(const struct image *image, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(image->elf, &names) ? NULL : elf_strptr(image->elf, names, header->sh_name);
    return name ? name : "";
}

static const uint8_t *file_bytes(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->bytes.size && size <= image->bytes.size - offset ? image->bytes.data + offset : NULL;
}

static bool read_sections(struct image *image)
{
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn)) && gelf_getshdr(scn, &header);) {
        const char *name = section_name(image, &header);
        const uint8_t *data = header.sh_type == SHT_NOBITS ? NULL : file_bytes(image, header.sh_offset, header.sh_size);
        image->has_symtab |= data && header.sh_type == SHT_SYMTAB;
        image->has_dwarf |= data && (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info"));
        bool takes_no_room = header.sh_type == SHT_NOBITS && (header.sh_flags & SHF_TLS);
        if (!(header.sh_flags & SHF_ALLOC) || !header.sh_size || takes_no_room)
            continue;
        if (!vector_push(&image->sections, (struct section){header.sh_addr, header.sh_size, name, data, header.sh_flags,
                                                            elf_ndxscn(scn)}))
            return false;
    }
    return true;
}

static bool read_segments(struct image *image)
{
    bool has_sections = image->sections.count;
    GElf_Phdr header;
    for (int index = 0; gelf_getphdr(image->elf, index, &header); index++) {
        struct segment segment = {header.p_vaddr,  header.p_memsz, header.p_offset,
                                  header.p_filesz, header.p_align, header.p_flags & PF_X};
        if (header.p_type == PT_TLS)
            image->thread_local_segment = segment;
        if (header.p_type != PT_LOAD)
            continue;
        struct section whole = {segment.address,
                                segment.file_size,
                                "",
                                file_bytes(image, segment.offset, segment.file_size),
                                SHF_ALLOC | (segment.is_code ? SHF_EXECINSTR : 0),
                                0};
        if (!vector_push(&image->segments, segment) || (!has_sections && !vector_push(&image->sections, whole)))
            return false;
    }
    return true;
}

static struct build_id build_id_of(Elf *elf)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return build_id_from((struct bytes){id, size > 0 ? size : 0});
}

static bool names_compressed_module(const char *path)
{
    return strstr(path_file_name(path), ".ko.");
}

bool image_read_build_id(const char *path, struct build_id *id)
{
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    elf_version(EV_CURRENT);
    Elf *elf = descriptor < 0 ? NULL : elf_begin(descriptor, ELF_C_READ, NULL);
    bool is_elf = elf_kind(elf) == ELF_K_ELF;
    if (is_elf)
        *id = build_id_of(elf);
    elf_end(elf);
    return is_elf || names_compressed_module(path);
}

static struct image *read_image(struct image *image)
{
    bool is_read = image->path && image->elf && gelf_getehdr(image->elf, &image->header) &&
                   (image->bytes.data = (const uint8_t *)elf_rawfile(image->elf, &image->bytes.size));
    image->big_endian = image->header.e_ident[EI_DATA] == ELFDATA2MSB;
    image->address_size = image->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    if (!is_read || !read_sections(image) || !read_segments(image) ||
        (image->header.e_type == ET_REL && !object_file_link(image)) || !vector_sort_by_key(&image->sections)) {
        image_free(image);
        return NULL;
    }
    vector_each (section, &image->sections)
        image->has_code |= section->data && (section->flags & SHF_EXECINSTR);
    image->build_id = build_id_of(image->elf);
    // A file that dwz made may hold nothing but strings.
    image->has_dwarf |= !image->sections.count && image_section_named(image, ".debug_str", NULL);
    if (!image_section_named(image, ".debug_addr", NULL) && image->descriptor >= 0) { // no unit is split
        elf_cntl(image->elf, ELF_C_FDREAD);
        file_close(&image->descriptor);
    }
    return image;
}

static struct image *image_create(const char *path)
{
    struct image *image = memory_zeroed(1, sizeof *image);
    if (!image)
        return NULL;
    elf_version(EV_CURRENT);
    image->descriptor = -1;
    image->path = memory_copy_text(path);
    return image;
}

struct image *image_from_memory(const char *name, void *memory, size_t size)
{
    struct image *image = image_create(name);
    if (!image) {
        free(memory);
        return NULL;
    }
    image->memory = memory;
    image->elf = elf_memory(memory, size);
    return read_image(image);
}

// An object file is relocated in place, so it is read rather than mapped.
static struct image *read_into_memory(const char *path)
{
    LOCAL_TEXT(stored);
    LOCAL_TEXT(plain);
    if (!file_read_all(path, LARGEST_OBJECT_FILE, &stored))
        return NULL;
    struct bytes bytes = {(const uint8_t *)stored.items, stored.count};
    struct text *contents = is_compressed(bytes) ? &plain : &stored;
    if (contents == &plain && !decompress(bytes, &plain))
        return NULL;
    struct image *image = image_from_memory(path, contents->items, contents->count);
    contents->items = NULL;
    return image;
}

struct image *image_open(const char *path, const char **reason)
{
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    *reason = descriptor < 0 ? file_error_text(errno) : "not an ELF file";
    uint8_t start[EI_NIDENT + 2];
    if (descriptor < 0 || file_read_at(descriptor, start, sizeof start, 0) != sizeof start)
        return NULL;
    bool is_elf = !memcmp(start, ELFMAG, SELFMAG);
    if (!is_elf && !(is_compressed((struct bytes){start, sizeof start}) && names_compressed_module(path)))
        return NULL;
    *reason = "a damaged ELF file";
    struct image *image;
    if (!is_elf || load_u16(start + EI_NIDENT, start[EI_DATA] == ELFDATA2MSB) == ET_REL) {
        image = read_into_memory(path);
    } else if ((image = image_create(path))) {
        image->elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
        image->descriptor = file_take(&descriptor);
        image = read_image(image);
    }
    if (image)
        image->stamp = stamp;
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    file_close(&image->descriptor);
    vector_free(&image->sections);
    vector_free(&image->segments);
    map_free(&image->imports);
    arena_free(&image->inflated);
    free(image->memory);
    free(image->path);
    free(image);
}

const struct section *image_section_at(const struct image *image, uint64_t address)
{
    size_t count = vector_count_up_to(&image->sections, address);
    const struct section *section = count ? &image->sections.items[count - 1] : NULL;
    return section && address - section->address < section->size ? section : NULL;
}

Elf_Scn *image_section_named(const struct image *image, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;
    header = header ? header : &unwanted;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn)) && gelf_getshdr(scn, header);)
        if (!strcmp(section_name(image, header), name))
            return scn;
    return NULL;
}

struct bytes image_section_bytes(const struct image *image, const char *name)
{
    GElf_Shdr header;
    if (!image_section_named(image, name, &header) || header.sh_type == SHT_NOBITS)
        return (struct bytes){0};
    const uint8_t *data = file_bytes(image, header.sh_offset, header.sh_size);
    return (struct bytes){data, data ? header.sh_size : 0};
}

bool image_inflate_section(struct image *image, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
        return true;
    if (!gelf_getchdr(section, &compression) || compression.ch_size / MOST_COMPRESSION > header.sh_size)
        return false;
    Elf_Data *data = elf_getdata(section, NULL),
             *raw = elf_rawdata(section, NULL); // which libdw reads depends on its release
    size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
    const uint8_t *stored = file_bytes(image, header.sh_offset, header.sh_size);
    void *plain = data && raw && stored ? arena_allocate(&image->inflated, compression.ch_size) : NULL;
    if (!plain ||
        !decompress_section((struct bytes){stored + skipped, header.sh_size - skipped}, plain, compression.ch_size))
        return false;
    *data = *raw = (Elf_Data){
        .d_buf = plain, .d_type = ELF_T_BYTE, .d_version = EV_CURRENT, .d_size = compression.ch_size, .d_align = 1};
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header);
}

bool image_address_of_offset(const struct image *image, uint64_t offset, uint64_t *address)
{
    vector_each (segment, &image->segments) {
        if (offset - segment->offset < segment->file_size) {
            *address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}
