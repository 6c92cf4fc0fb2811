#include "binary/image.h"

#include "binary/decompress.h"
#include "binary/object_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>

enum { LARGEST_OBJECT_FILE = 1 << 30, LARGEST_NOTE = 1 << 20 };

const char *image_section_name(const struct image *image, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(image->elf, &names) ? NULL : elf_strptr(image->elf, names, header->sh_name);
    return name ? name : "";
}

static const uint8_t *file_bytes(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->bytes.size && size <= image->bytes.size - offset ? image->bytes.data + offset : NULL;
}

static bool add_packed_section(struct image *image, Elf_Scn *section, const char *name, struct bytes stored)
{
    return vector_push(&image->packed, (struct packed_section){.index = elf_ndxscn(section),
                                                               .name = name,
                                                               .copy = stored.data ? image->copy : NULL,
                                                               .stored = stored,
                                                               .big_endian = image->big_endian,
                                                               .is_narrow = image->address_size == 4,
                                                               .lock = PTHREAD_MUTEX_INITIALIZER});
}

static bool read_sections(struct image *image)
{
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn)) && gelf_getshdr(scn, &header);) {
        const char *name = image_section_name(image, &header);
        const uint8_t *data = header.sh_type == SHT_NOBITS ? NULL : file_bytes(image, header.sh_offset, header.sh_size);
        if (header.sh_type == SHT_NOTE && header.sh_size <= LARGEST_NOTE)
            image_load(image, header.sh_offset, header.sh_size);
        image->has_symtab |= data && header.sh_type == SHT_SYMTAB;
        image->has_dwarf |= data && (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info"));
        if ((header.sh_flags & SHF_COMPRESSED) &&
            !add_packed_section(image, scn, name, (struct bytes){data, data ? header.sh_size : 0}))
            return false;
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
        if (header.p_type == PT_NOTE && header.p_filesz <= LARGEST_NOTE)
            image_load(image, header.p_offset, header.p_filesz);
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

static bool link_object_file(struct image *image)
{
    // Split DWARF and the files that dwz makes are object files too, but have nothing to link.
    if (image->header.e_type != ET_REL || !image->sections.count)
        return true;
    return image->bytes.size <= LARGEST_OBJECT_FILE && image_load(image, 0, image->bytes.size) &&
           object_file_link(image);
}

static bool load_section_names(struct image *image)
{
    size_t names;
    return elf_getshdrstrndx(image->elf, &names) || image_load_section(image, elf_getscn(image->elf, names));
}

static bool read_image(struct image *image, uint8_t *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    image->bytes = (struct bytes){bytes, size};
    if (!memory_has_room(0) || !(image->elf = elf_memory((char *)bytes, size)) ||
        !gelf_getehdr(image->elf, &image->header))
        return false;
    image->big_endian = image->header.e_ident[EI_DATA] == ELFDATA2MSB;
    image->address_size = image->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    if (!image_load(image, image->header.e_phoff, image->header.e_phnum * sizeof(Elf64_Phdr)) ||
        !load_section_names(image) || !read_sections(image) || !read_segments(image) || !link_object_file(image) ||
        !vector_sort_by(&image->sections, address))
        return false;
    vector_each (section, &image->sections)
        image->has_code |= section->data && (section->flags & SHF_EXECINSTR);
    image->build_id = build_id_of(image->elf);
    // A file that dwz made may hold nothing but strings.
    image->has_dwarf |= !image->sections.count && image_find_section(image, ".debug_str", NULL);
    return !memory_failed();
}

// Takes over `copy` or `memory`.
static struct image *image_create(const char *path, struct file_copy *copy, void *memory, size_t size)
{
    struct image *image = memory_zeroed(1, sizeof *image);
    if (!image) {
        file_copy_free(copy);
        free(memory);
        return NULL;
    }
    *image = (struct image){.path = memory_copy_text(path), .copy = copy, .memory = memory};
    if (read_image(image, copy ? copy->bytes : memory, size))
        return image;
    image_free(image);
    return NULL;
}

struct image *image_from_memory(const char *name, void *memory, size_t size)
{
    return image_create(name, NULL, memory, size);
}

struct image *image_without_file(const char *name, uint16_t machine, unsigned address_size, bool big_endian)
{
    struct image *image = memory_zeroed(1, sizeof *image);
    if (image)
        *image = (struct image){.path = memory_copy_text(name),
                                .header = {.e_type = ET_EXEC, .e_machine = machine},
                                .big_endian = big_endian,
                                .address_size = address_size};
    if (image && image->path)
        return image;
    free(image);
    return NULL;
}

void image_add_section(struct image *image, const char *name, uint64_t address, struct bytes bytes, bool is_code)
{
    uint64_t flags = SHF_ALLOC | (is_code ? SHF_EXECINSTR : SHF_WRITE);
    struct section section = {address, bytes.size, name, bytes.data, flags, .is_loaded = true};
    if (bytes.size && vector_push(&image->sections, section))
        image->has_code |= is_code;
}

// Takes over `copy`, as the next does.
static struct image *open_compressed(const char *path, struct file_copy *copy)
{
    struct bytes stored = {copy->bytes, copy->stamp.size};
    struct text plain = {0};
    bool is_read =
        stored.size <= LARGEST_OBJECT_FILE && file_copy_load(copy, 0, stored.size) && decompress(stored, &plain);
    file_copy_free(copy);
    if (is_read)
        return image_from_memory(path, plain.items, plain.count);
    free(plain.items);
    return NULL;
}

// libelf reads the section headers as it begins.
static struct image *open_plain(const char *path, struct file_copy *copy)
{
    const uint8_t *header = copy->bytes;
    bool is_big = header[EI_DATA] == ELFDATA2MSB, is_narrow = header[EI_CLASS] == ELFCLASS32;
    uint64_t offset = is_narrow ? load_u32(header + offsetof(Elf32_Ehdr, e_shoff), is_big)
                                : load_u64(header + offsetof(Elf64_Ehdr, e_shoff), is_big);
    uint64_t count =
        load_u16(header + (is_narrow ? offsetof(Elf32_Ehdr, e_shnum) : offsetof(Elf64_Ehdr, e_shnum)), is_big);
    // A count of 0 stands for one that is too large for its field.
    if (offset)
        file_copy_load(copy, offset, count ? count * sizeof(Elf64_Shdr) : UINT64_MAX);
    struct image *image = image_create(path, copy, NULL, copy->stamp.size);
    if (image)
        file_copy_let_go(copy);
    return image;
}

struct image *image_open_lazily(const char *path, const char **reason)
{
    struct file_copy *copy = file_copy_open(path);
    *reason = copy || errno == ENODATA ? "not an ELF file" : file_error_text(errno);
    if (!copy)
        return NULL;
    errno = 0;
    struct file_stamp stamp = copy->stamp;
    bool is_elf = stamp.size >= EI_NIDENT && !memcmp(copy->bytes, ELFMAG, SELFMAG);
    if (!is_elf && !(is_compressed((struct bytes){copy->bytes, stamp.size}) && names_compressed_module(path))) {
        file_copy_free(copy);
        return NULL;
    }
    *reason = "a damaged ELF file";
    struct image *image = is_elf ? open_plain(path, copy) : open_compressed(path, copy);
    if (image)
        image->stamp = stamp;
    return image;
}

struct image *image_open(const char *path, const char **reason)
{
    struct image *image = image_open_lazily(path, reason);
    if (!image || image_load(image, 0, image->bytes.size))
        return image;
    image_free(image);
    return NULL;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    file_copy_free(image->copy);
    vector_free(&image->sections);
    vector_free(&image->segments);
    map_free(&image->imports);
    vector_each (section, &image->packed)
        packed_section_free(section);
    vector_free(&image->packed);
    vector_free(&image->replaced);
    free(image->memory);
    free(image->path);
    free(image);
}

uint64_t image_memory_size(const struct image *image)
{
    if (!image)
        return 0;
    uint64_t size = image->copy ? image->copy->loaded_size : image->bytes.size;
    vector_each (section, &image->packed)
        if (section->state == PACKED_INFLATED)
            size += section->plain_size;
    return size;
}

bool image_load(const struct image *image, uint64_t offset, uint64_t size)
{
    return !image->copy || !file_bytes(image, offset, size) || file_copy_load(image->copy, offset, size);
}

bool image_load_section(const struct image *image, Elf_Scn *section)
{
    enum { LONGEST_CHAIN = 3 }; // relocations, their symbols, and the names of those
    GElf_Shdr header;
    for (int step = 0; step < LONGEST_CHAIN && gelf_getshdr(section, &header); step++) {
        if (header.sh_type != SHT_NOBITS && !image_load(image, header.sh_offset, header.sh_size))
            return false;
        section = header.sh_link ? elf_getscn(image->elf, header.sh_link) : NULL;
    }
    return true;
}

static struct section *section_around(const struct image *image, uint64_t address)
{
    size_t count = vector_count_up_to(&image->sections, address, address);
    struct section *section = count ? &image->sections.items[count - 1] : NULL;
    return section && address - section->address < section->size ? section : NULL;
}

const struct section *image_section_around(const struct image *image, uint64_t address)
{
    return section_around(image, address);
}

bool image_is_code(const struct image *image, uint64_t address)
{
    const struct section *section = section_around(image, address);
    return section && (section->flags & SHF_EXECINSTR);
}

const struct section *image_section_at(const struct image *image, uint64_t address)
{
    struct section *section = section_around(image, address);
    if (!section || !section->data || __atomic_load_n(&section->is_loaded, __ATOMIC_ACQUIRE))
        return section;
    // Once linked, an object file's section may lie outside the copy, all of which is loaded.
    if (image->header.e_type != ET_REL && !image_load(image, section->data - image->bytes.data, section->size))
        return NULL;
    __atomic_store_n(&section->is_loaded, true, __ATOMIC_RELEASE);
    return section;
}

struct bytes image_bytes_at(const struct image *image, uint64_t address)
{
    const struct section *section = image_section_at(image, address);
    if (!section || !section->data)
        return (struct bytes){0};
    uint64_t offset = address - section->address;
    return (struct bytes){section->data + offset, section->size - offset};
}

struct bytes image_some_bytes_at(const struct image *image, uint64_t address, size_t most)
{
    enum { WINDOW = 32 << 10 }; // that is loaded at once, since the file is opened anew for each loading
    const struct section *section = section_around(image, address);
    if (!section || !section->data || image->header.e_type == ET_REL ||
        __atomic_load_n(&section->is_loaded, __ATOMIC_ACQUIRE)) {
        struct bytes rest = image_bytes_at(image, address);
        return (struct bytes){rest.data, smaller(rest.size, most)};
    }
    uint64_t offset = address - section->address, start = offset / WINDOW * WINDOW;
    size_t size = smaller(section->size - offset, most);
    uint64_t end = smaller(align_up(offset + size, WINDOW), section->size);
    if (!image_load(image, section->data - image->bytes.data + start, end - start))
        return (struct bytes){0};
    return (struct bytes){section->data + offset, size};
}

Elf_Scn *image_find_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;
    header = header ? header : &unwanted;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn)) && gelf_getshdr(scn, header);)
        if (!strcmp(image_section_name(image, header), name))
            return scn;
    return NULL;
}

Elf_Scn *image_section_named(const struct image *image, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = image_find_section(image, name, header);
    return section && image_load_section(image, section) ? section : NULL;
}

struct bytes image_section_bytes(const struct image *image, const char *name)
{
    GElf_Shdr header;
    if (!image_section_named(image, name, &header) || header.sh_type == SHT_NOBITS)
        return (struct bytes){0};
    const uint8_t *data = file_bytes(image, header.sh_offset, header.sh_size);
    return (struct bytes){data, data ? header.sh_size : 0};
}

// Which of libelf's two views libdw reads depends on its release.
static bool set_contents(Elf_Scn *section, void *bytes, size_t size)
{
    Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    if (!data || !raw || !bytes)
        return false;
    *data = *raw =
        (Elf_Data){.d_buf = bytes, .d_type = ELF_T_BYTE, .d_version = EV_CURRENT, .d_size = size, .d_align = 1};
    return true;
}

bool image_replace_section(struct image *image, const char *name, struct text *contents)
{
    image->replaced = *contents;
    *contents = (struct text){0};
    return set_contents(image_find_section(image, name, NULL), image->replaced.items, image->replaced.count);
}

struct packed_section *image_packed_section(const struct image *image, Elf_Scn *section)
{
    size_t index = elf_ndxscn(section);
    size_t count = vector_count_up_to(&image->packed, index, index);
    return count && image->packed.items[count - 1].index == index ? &image->packed.items[count - 1] : NULL;
}

bool image_expose_section(struct image *image, Elf_Scn *section)
{
    GElf_Shdr header;
    struct packed_section *packed = image_packed_section(image, section);
    if (!packed || !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
        return true;
    if (!packed_section_reserve(packed) || !set_contents(section, packed->plain, packed->plain_size))
        return false;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header);
}

bool image_inflate_section(struct image *image, Elf_Scn *section)
{
    struct packed_section *packed = image_packed_section(image, section);
    return !packed || (packed_section_inflate(packed) && image_expose_section(image, section));
}

Elf_Data *image_section_data(struct image *image, Elf_Scn *section)
{
    if (!section)
        return NULL;
    bool is_packed = image_packed_section(image, section);
    if (is_packed ? !image_inflate_section(image, section) : !image_load_section(image, section))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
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

bool image_needs_shared_file(const struct image *image)
{
    return image_find_section(image, ".gnu_debugaltlink", NULL) || image_find_section(image, ".debug_sup", NULL);
}
