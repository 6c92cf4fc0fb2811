#include "binary/elf_writer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

static bool add_data(Elf_Scn *section, const void *bytes, size_t size)
{
    Elf_Data *data = elf_newdata(section);
    if (data)
        *data = (Elf_Data){
            .d_buf = (void *)bytes, .d_type = ELF_T_BYTE, .d_version = EV_CURRENT, .d_size = size, .d_align = 1};
    return data;
}

static Elf_Scn *add_section(Elf *elf, struct text *names, const char *name, uint32_t type)
{
    Elf_Scn *section = elf_newscn(elf);
    GElf_Shdr header = {.sh_name = names->count, .sh_type = type, .sh_addralign = 1};
    text_append(names, name, strlen(name) + 1);
    return section && gelf_update_shdr(section, &header) ? section : NULL;
}

static int64_t write_elf(Elf *elf, const written_pieces *pieces, const struct image *like)
{
    LOCAL_TEXT(names);
    text_append(&names, "", 1);
    if (!gelf_newehdr(elf, like->header.e_ident[EI_CLASS]))
        return -1;
    Elf_Scn *section = NULL;
    vector_each (piece, pieces) {
        if (!section || strcmp(piece->section, piece[-1].section) != 0)
            section = add_section(elf, &names, piece->section, SHT_PROGBITS);
        if (!add_data(section, piece->bytes.data, piece->bytes.size))
            return -1;
    }
    section = add_section(elf, &names, ".shstrtab", SHT_STRTAB);
    GElf_Ehdr header = {.e_type = ET_REL,
                        .e_machine = like->header.e_machine,
                        .e_version = EV_CURRENT,
                        .e_shstrndx = elf_ndxscn(section)};
    memcpy(header.e_ident, like->header.e_ident, EI_NIDENT);
    if (memory_failed() || !add_data(section, names.items, names.count) || !gelf_update_ehdr(elf, &header))
        return -1;
    return elf_update(elf, ELF_C_WRITE);
}

// libdw opens the path, and says nothing if it cannot.
static bool can_open(const char *path)
{
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    return descriptor >= 0;
}

bool memory_file_write(struct memory_file *file, const written_pieces *pieces, const struct image *like)
{
    *file = (struct memory_file){memfd_create("dtprof", MFD_CLOEXEC)};
    if (file->descriptor < 0) {
        memory_note_unreadable(like->path, file_error_text(errno));
        return false;
    }
    Elf *elf = elf_begin(file->descriptor, ELF_C_WRITE, NULL);
    int64_t size = elf ? write_elf(elf, pieces, like) : -1;
    elf_end(elf);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->descriptor);
    if (size < 0)
        memory_note_unreadable(like->path, "its sections cannot be copied to a file in memory");
    else if (!can_open(file->path))
        memory_note_unreadable(like->path, "reading it needs /proc to be mounted");
    file->size = size;
    return !memory_failed();
}

void memory_file_close(struct memory_file *file)
{
    file_close(&file->descriptor);
}
