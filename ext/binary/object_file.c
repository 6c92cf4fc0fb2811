#include "binary/object_file.h"

#include "arch.h"

enum { TOC_BIAS = 0x8000 };

struct linking {
    struct image *image;
    const struct arch *arch;
    uint64_t end, table_base;
};

static bool is_resident_code(const struct section *section)
{
    return (section->flags & SHF_EXECINSTR) && !starts_with(section->name, ".init");
}

static void lay_out(struct linking *linking, bool resident_code)
{
    struct image *image = linking->image;
    vector_each (section, &image->sections) {
        Elf_Scn *scn = elf_getscn(image->elf, section->index);
        GElf_Shdr header;
        if (is_resident_code(section) != resident_code || !gelf_getshdr(scn, &header))
            continue;
        header.sh_addr = section->address = align_up(linking->end, header.sh_addralign);
        gelf_update_shdr(scn, &header);
        linking->end = section->address + section->size;
        if (!strcmp(section->name, ".toc"))
            linking->table_base = (section->address & ~0xffULL) + TOC_BIAS;
    }
}

// The code after a section that grows at load time is at an address that the file does not tell.
static uint64_t fixed_code_size(const struct linking *linking)
{
    const char *name = linking->arch->growing_module_section;
    Elf_Scn *growing = name ? image_section_named(linking->image, name, NULL) : NULL;
    uint64_t size = 0;
    vector_each (section, &linking->image->sections)
        if (is_resident_code(section) && (!growing || section->index < elf_ndxscn(growing)))
            size = section->address + section->size;
    return size;
}

uint64_t image_symbol_address(const struct image *image, const GElf_Sym *symbol)
{
    GElf_Shdr header;
    if (image->header.e_type != ET_REL || symbol->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &header))
        return symbol->st_value;
    return header.sh_addr + symbol->st_value;
}

static uint64_t place_import(const struct linking *linking, size_t index, const char *name)
{
    if (same_text(name, ".TOC."))
        return linking->table_base;
    uint64_t address = align_up(linking->end, ROOM_PER_IMPORT) + (index % 4096 + 1) * ROOM_PER_IMPORT;
    bool is_new = !image_import_at(linking->image, address);
    struct import *import = map_put(&linking->image->imports, &address);
    if (import)
        import->name = is_new || import->name == name ? name : NULL;
    return address;
}

static void relocate_section(const struct linking *linking, Elf_Scn *scn, const GElf_Shdr *header)
{
    struct image *image = linking->image;
    Elf_Scn *target = elf_getscn(image->elf, header->sh_info),
            *symbol_section = elf_getscn(image->elf, header->sh_link);
    GElf_Shdr target_header, symbol_header;
    if (!target || !image_inflate_section(image, target) || !gelf_getshdr(target, &target_header) ||
        !gelf_getshdr(symbol_section, &symbol_header))
        return;
    Elf_Data *entries = elf_getdata(scn, NULL), *symbols = elf_getdata(symbol_section, NULL),
             *data = elf_getdata(target, NULL);
    if (!data || !data->d_buf || data->d_type != ELF_T_BYTE || target_header.sh_type == SHT_STRTAB)
        return;
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int index = 0; gelf_getrela(entries, index, &entry); index++) {
        if (entry.r_offset >= data->d_size || !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
            continue;
        uint64_t address = image_symbol_address(image, &symbol);
        if (symbol.st_shndx == SHN_UNDEF)
            address = place_import(linking, GELF_R_SYM(entry.r_info),
                                   elf_strptr(image->elf, symbol_header.sh_link, symbol.st_name));
        linking->arch->relocate(&(struct relocation){GELF_R_TYPE(entry.r_info), target_header.sh_addr + entry.r_offset,
                                                     address + entry.r_addend, linking->table_base,
                                                     (uint8_t *)data->d_buf + entry.r_offset,
                                                     data->d_size - entry.r_offset, image->big_endian});
    }
}

bool object_file_link(struct image *image)
{
    struct linking linking = {
        .image = image, .arch = arch_of_elf(image->header.e_machine, image->address_size), .table_base = TOC_BIAS};
    lay_out(&linking, true);
    image->fixed_code_size = fixed_code_size(&linking);
    lay_out(&linking, false);
    image->has_dwarf &= linking.arch->relocate || !image->sections.count;
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL;
         linking.arch->relocate && (scn = elf_nextscn(image->elf, scn)) && gelf_getshdr(scn, &header);)
        if (header.sh_type == SHT_RELA)
            relocate_section(&linking, scn, &header);
    // libelf works on a copy of a section that is misaligned in the file.
    vector_each (section, &image->sections) {
        Elf_Data *data = section->data ? elf_getdata(elf_getscn(image->elf, section->index), NULL) : NULL;
        if (data && data->d_type == ELF_T_BYTE && data->d_size == section->size)
            section->data = data->d_buf;
    }
    return !memory_failed();
}
