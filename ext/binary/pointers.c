#include "binary/pointers.h"

#include "binary/binary.h"

struct relocated_slot {
    uint64_t address;
    struct stored_pointer pointer;
};

struct pointer_table {
    VECTOR(struct relocated_slot) slots;
};

static bool read_word(const struct binary *binary, uint64_t address, uint64_t *word)
{
    struct cursor cursor = cursor_over(binary_bytes(binary, address), binary->big_endian);
    *word = cursor_unsigned(&cursor, binary->image->address_size);
    return !cursor.overrun;
}

static bool read_entry(const struct binary *binary, Elf_Data *entries, int index, GElf_Rela *entry)
{
    GElf_Rel plain;
    if (entries->d_type == ELF_T_RELA)
        return gelf_getrela(entries, index, entry);
    if (!gelf_getrel(entries, index, &plain))
        return false;
    uint64_t addend = 0;
    if (!GELF_R_SYM(plain.r_info))
        read_word(binary, plain.r_offset, &addend);
    *entry = (GElf_Rela){plain.r_offset, plain.r_info, (int64_t)addend};
    return true;
}

static void read_relocations(const struct binary *binary, Elf_Scn *scn, const GElf_Shdr *header)
{
    Elf *elf = binary->image->elf;
    Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
    GElf_Shdr symbol_header = {0};
    gelf_getshdr(symbol_section, &symbol_header);
    Elf_Data *entries = elf_getdata(scn, NULL), *symbols = elf_getdata(symbol_section, NULL);
    GElf_Rela entry;
    for (int index = 0; entries && read_entry(binary, entries, index, &entry); index++) {
        struct stored_pointer pointer = {entry.r_addend, NULL, true, GELF_R_TYPE(entry.r_info)};
        GElf_Sym symbol;
        if (GELF_R_SYM(entry.r_info) && gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol)) {
            pointer.symbol = symbol.st_name ? elf_strptr(elf, symbol_header.sh_link, symbol.st_name) : NULL;
            pointer.is_defined = symbol.st_shndx != SHN_UNDEF;
            pointer.value += pointer.is_defined ? symbol.st_value : 0;
        }
        if (pointer.relocation_type &&
            !vector_push(&binary->pointers->slots, (struct relocated_slot){entry.r_offset, pointer}))
            return;
    }
}

static bool read_table(struct binary *binary)
{
    if (!(binary->pointers = memory_zeroed(1, sizeof *binary->pointers)))
        return false;
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(binary->image->elf, scn)) && gelf_getshdr(scn, &header);)
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) && (header.sh_flags & SHF_ALLOC))
            read_relocations(binary, scn, &header);
    return vector_sort_by_key(&binary->pointers->slots);
}

bool binary_pointer(struct binary *binary, uint64_t address, struct stored_pointer *pointer)
{
    if (!binary->pointers && !read_table(binary))
        return false;
    size_t count = vector_count_up_to(&binary->pointers->slots, address);
    if (count && binary->pointers->slots.items[count - 1].address == address) {
        *pointer = binary->pointers->slots.items[count - 1].pointer;
        return true;
    }
    *pointer = (struct stored_pointer){.is_defined = true};
    return read_word(binary, address, &pointer->value);
}

void pointer_table_free(struct pointer_table *table)
{
    if (table)
        vector_free(&table->slots);
    free(table);
}
