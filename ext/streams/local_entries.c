#include "streams/local_entries.h"

#include "binary/object_file.h"

// The addresses of one dso's local entries, sorted.
struct local_entries {
    bool is_read;
    const uint64_t *items;
    size_t count;
};

typedef VECTOR(uint64_t) address_list;

static void add_local_entries(const struct image *image, address_list *found)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; image && (section = elf_nextscn(image->elf, section));) {
        bool has_symbols =
            gelf_getshdr(section, &header) && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM);
        Elf_Data *symbols = has_symbols ? elf_getdata(section, NULL) : NULL;
        GElf_Sym symbol;
        for (int index = 1; symbols && gelf_getsym(symbols, index, &symbol); index++) {
            uint64_t offset = PPC64_LOCAL_ENTRY_OFFSET(symbol.st_other);
            if (offset && symbol.st_shndx != SHN_UNDEF)
                (void)vector_push(found, image_symbol_address(image, &symbol) + offset);
        }
    }
}

static void read_local_entries(struct local_entries *entries, const struct binary *binary, struct arena *arena)
{
    address_list found AUTO_FREE = {0};
    add_local_entries(binary->image, &found);
    if (binary->debug_image != binary->image)
        add_local_entries(binary->debug_image, &found);
    add_local_entries(binary->symbol_image, &found);
    if (vector_sort_by_key(&found))
        entries->items = arena_copy(arena, found.items, found.count * sizeof *found.items);
    entries->count = entries->items ? found.count : 0;
    entries->is_read = true;
}

static bool build_unread_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    for (size_t index = 0; index < recording->dsos.all.count; index++)
        rows_add(rows, (struct local_entries){0});
    return task_ok(task);
}

bool is_local_entry(struct recording *recording, struct place *place, struct task *task)
{
    static const struct row_source by_dso = {sizeof(struct local_entries), build_unread_entries};
    if (!place_with_symbol(place, task) || !place->symbol || !place->symbol_offset)
        return false;
    const struct binary *binary = dso_binary(place->dso);
    if (!binary || !binary->arch->has_local_entries)
        return false;
    const struct rows *rows = recording_rows(recording, &by_dso, task);
    if (!rows || (size_t)place->dso->index >= rows->count)
        return false;
    struct local_entries *entries = (struct local_entries *)rows->items + place->dso->index;
    if (!entries->is_read)
        read_local_entries(entries, binary, &recording->pool.arena);
    size_t earlier = vector_count_up_to(entries, place->address);
    return earlier && entries->items[earlier - 1] == (uint64_t)place->address;
}
