#include "binary/pointers.h"

struct relocated_slot {
    uint64_t address_complement;
    struct stored_pointer pointer;
};

struct slot_list {
    VECTOR(struct relocated_slot) slots;
    bool is_read;
};

struct pointer_table {
    struct slot_list bound, all;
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

static bool may_serve_plt(const struct image *image, uint64_t address)
{
    const struct section *section = image_section_around(image, address);
    return !section || !starts_with(section->name, ".data");
}

// Linkers put a section's relative relocations first. They are most of it, so it is loaded from its end, in pieces.
static void read_relocations(const struct binary *binary, Elf_Scn *scn, const GElf_Shdr *header, struct slot_list *list)
{
    enum { ENTRIES_PER_PIECE = 4096 };
    const struct image *image = binary->image;
    bool is_bound = list == &binary->pointers->bound;
    // libelf makes its own copy of entries that are misaligned, or in another byte order.
    bool is_in_place = image->big_endian == (BYTE_ORDER == BIG_ENDIAN) && header->sh_offset % sizeof(uint64_t) == 0;
    Elf_Scn *symbol_section = elf_getscn(image->elf, header->sh_link);
    if (!image_load_section(image, is_in_place ? symbol_section : scn))
        return;
    GElf_Shdr symbol_header = {0};
    gelf_getshdr(symbol_section, &symbol_header);
    Elf_Data *entries = elf_getdata(scn, NULL), *symbols = elf_getdata(symbol_section, NULL);
    size_t entry_size = entries ? gelf_fsize(image->elf, entries->d_type, 1, EV_CURRENT) : 0;
    size_t count = entry_size ? entries->d_size / entry_size : 0;
    for (size_t index = count, loaded = count; index--;) {
        if (index < loaded) {
            loaded = index - index % ENTRIES_PER_PIECE;
            image_load(image, header->sh_offset + loaded * entry_size, (index + 1 - loaded) * entry_size);
        }
        GElf_Rela entry;
        if (memory_failed() || !read_entry(binary, entries, (int)index, &entry))
            return;
        struct stored_pointer pointer = {entry.r_addend, NULL, true, GELF_R_TYPE(entry.r_info)};
        if (is_bound && pointer.relocation_type == binary->arch->relative_relocation)
            return;
        if (!pointer.relocation_type || (is_bound && !may_serve_plt(image, entry.r_offset)))
            continue;
        GElf_Sym symbol;
        if (GELF_R_SYM(entry.r_info) && gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol)) {
            pointer.symbol = symbol.st_name ? elf_strptr(image->elf, symbol_header.sh_link, symbol.st_name) : NULL;
            pointer.is_defined = symbol.st_shndx != SHN_UNDEF;
            pointer.value += pointer.is_defined ? symbol.st_value : 0;
        }
        // The complement ascends as this loop goes, which spares most lists their sort.
        if (!vector_push(&list->slots, (struct relocated_slot){~entry.r_offset, pointer}))
            return;
    }
}

static void read_slots(struct binary *binary, struct slot_list *list)
{
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(binary->image->elf, scn)) && gelf_getshdr(scn, &header);)
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) && (header.sh_flags & SHF_ALLOC))
            read_relocations(binary, scn, &header, list);
    vector_sort_by(&list->slots, address_complement);
    list->is_read = true;
}

// NULL when memory runs out.
static const struct slot_list *slots_of(struct binary *binary, bool is_bound)
{
    struct slot_list *list = NULL;
    pthread_mutex_lock(&binary->lock);
    if (!binary->pointers)
        binary->pointers = memory_zeroed(1, sizeof *binary->pointers);
    if (binary->pointers)
        list = is_bound ? &binary->pointers->bound : &binary->pointers->all;
    if (list && !list->is_read)
        read_slots(binary, list);
    pthread_mutex_unlock(&binary->lock);
    return list;
}

static bool find_slot(struct binary *binary, bool is_bound, uint64_t address, struct stored_pointer *pointer)
{
    const struct slot_list *list = slots_of(binary, is_bound);
    if (!list)
        return false;
    size_t count = vector_count_up_to(&list->slots, address_complement, ~address);
    if (!count || list->slots.items[count - 1].address_complement != ~address)
        return false;
    *pointer = list->slots.items[count - 1].pointer;
    return true;
}

bool binary_bound_pointer(struct binary *binary, uint64_t address, struct stored_pointer *pointer)
{
    return find_slot(binary, true, address, pointer);
}

bool binary_pointer(struct binary *binary, uint64_t address, struct stored_pointer *pointer)
{
    *pointer = (struct stored_pointer){.is_defined = true};
    return find_slot(binary, false, address, pointer) || read_word(binary, address, &pointer->value);
}

void pointer_table_free(struct pointer_table *table)
{
    if (!table)
        return;
    vector_free(&table->bound.slots);
    vector_free(&table->all.slots);
    free(table);
}
