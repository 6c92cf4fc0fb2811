// Fills a binary's symbol table from .symtab, .dynsym, .gnu_debugdata, Go's table and the PLT, or from a kallsyms.
#include "binary/binary.h"
#include "binary/decompress.h"
#include "binary/go_table.h"
#include "binary/object_file.h"
#include "binary/pointers.h"

#include <errno.h>
#include <inttypes.h>

static bool is_wanted(const GElf_Sym *entry, const char *name, const struct section *section)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (!name || !entry->st_name || !section || (section->flags & SHF_TLS))
        return false;
    if (type == STT_NOTYPE) // a label, unless it only marks the kind of code that follows
        return (section->flags & SHF_EXECINSTR) && *name != '$' && !starts_with(name, ".L") &&
               !starts_with(name, "__start_") && !starts_with(name, "__stop_");
    return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static void note_if_mark(struct binary *binary, const char *name, uint64_t address)
{
    if (!name || name[0] != '_' || name[1] != '_')
        return;
    if (starts_with(name, "__start_") || starts_with(name, "__stop_") || starts_with(name, "__alt_instructions") ||
        starts_with(name, "__static_call_text_"))
        (void)vector_push(&binary->marks, (struct mark){name, address});
}

static void add_symbol(struct binary *binary, const struct image *image, const GElf_Sym *entry, const char *name,
                       bool is_complete)
{
    uint64_t address = image_symbol_address(image, entry);
    const struct section *section = image_section_around(binary->image, address);
    if (binary->has_booted && !binary->is_module)
        note_if_mark(binary, name, address);
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS || !is_wanted(entry, name, section))
        return;
    int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    struct symbol symbol = {address,
                            entry->st_size,
                            name,
                            .has_type = type != STT_NOTYPE,
                            .has_guessed_size = !entry->st_size,
                            .binding = binding == STB_WEAK    ? SYMBOL_WEAK
                                       : binding == STB_LOCAL ? SYMBOL_LOCAL
                                                              : SYMBOL_GLOBAL};
    if (binary->arch->has_local_entries)
        symbol.local_entry = PPC64_LOCAL_ENTRY_OFFSET(entry->st_other);
    struct stored_pointer entry_point;
    if (is_function && binary->arch->has_function_descriptors && !strcmp(section->name, ".opd")) {
        if (!binary_pointer(binary, address, &entry_point) ||
            !(section = image_section_around(binary->image, entry_point.value)))
            return;
        symbol.address = entry_point.value;
    } else if (is_function && binary->arch->has_thumb_bit) {
        symbol.address &= ~1ULL;
    }
    symbol.is_code = type != STT_OBJECT && (section->flags & SHF_EXECINSTR);
    // Where symbols were stripped, the next one may be far past the end of this one.
    if (symbol.has_guessed_size)
        symbol.size = is_complete && symbol.is_code ? section->address + section->size - symbol.address : 1;
    (void)vector_push(&binary->symbols.symbols, symbol);
    if (type == STT_GNU_IFUNC)
        (void)vector_push(&binary->resolvers.symbols, symbol);
}

static bool add_symbols(struct binary *binary, const struct image *image, uint32_t section_type)
{
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; image && (scn = elf_nextscn(image->elf, scn)) && gelf_getshdr(scn, &header);) {
        if (header.sh_type != section_type || !image_load_section(image, scn))
            continue;
        errno = 0;
        Elf_Data *entries = elf_getdata(scn, NULL);
        if (!entries && errno == ENOMEM)
            memory_note_failure();
        if (!entries)
            continue;
        GElf_Sym entry;
        // Room that is not used costs nothing, and .dynsym may repeat all of .symtab.
        size_t room = entries->d_size / sizeof(Elf64_Sym) * (section_type == SHT_SYMTAB ? 2 : 1);
        (void)vector_reserve(&binary->symbols.symbols, binary->symbols.symbols.count + room + room / 8);
        for (int index = 1; gelf_getsym(entries, index, &entry); index++)
            add_symbol(binary, image, &entry, elf_strptr(image->elf, header.sh_link, entry.st_name),
                       section_type == SHT_SYMTAB);
        return true;
    }
    return false;
}

static struct image *open_debugdata(const struct image *image)
{
    struct bytes stored = image_section_bytes(image, ".gnu_debugdata");
    struct text plain = {0};
    if (is_compressed(stored) && decompress(stored, &plain))
        return image_from_memory(image->path, plain.items, plain.count);
    free(plain.items);
    return NULL;
}

// A large library has thousands, of which few are ever shown, so they are not made printable here.
static const char *plt_name(struct symbol_table *table, const char *callee)
{
    static const char ending[] = "@plt";
    size_t size = strlen(callee);
    char *name = arena_allocate(&table->pool.arena, size + sizeof ending);
    if (name)
        memcpy(mempcpy(name, callee, size), ending, sizeof ending);
    return name;
}

static void add_plt_entry(struct binary *binary, uint64_t address, uint64_t size, uint64_t slot)
{
    struct symbol_table *table = &binary->symbols;
    struct stored_pointer target;
    if (!binary_bound_pointer(binary, slot, &target))
        return;
    // An indirect function's slot names no symbol, only the address of its resolver.
    const struct symbol *resolver = target.symbol ? NULL : symbol_table_at(&binary->resolvers, target.value);
    const char *callee = resolver ? resolver->linkage_name : target.symbol;
    const char *name =
        callee ? plt_name(table, callee) : pool_format(&table->pool, "*ABS*+0x%" PRIx64 "@plt", target.value);
    if (name)
        (void)vector_push(&table->symbols,
                          (struct symbol){address, size, name, .binding = SYMBOL_GLOBAL, .is_code = true,
                                          .has_type = true, .has_guessed_size = true});
}

static void add_decoded_plt(struct binary *binary, const struct section *plt)
{
    enum { LARGEST_ENTRY = 24 };
    for (uint64_t at = 0; at < plt->size;) {
        uint64_t slot, left = plt->size - at;
        size_t used = binary->arch->plt_slot((struct bytes){plt->data + at, left}, plt->address + at, &slot);
        if (used)
            add_plt_entry(binary, plt->address + at, left < LARGEST_ENTRY ? left : LARGEST_ENTRY, slot);
        at += align_up(used ? used : 1, binary->arch->plt_step);
    }
}

static void add_ordered_plt(struct binary *binary, const struct section *plt)
{
    const struct arch *arch = binary->arch;
    struct bytes entries = image_section_bytes(binary->image, ".rela.plt");
    size_t words = entries.size ? 3 : 2;
    if (!entries.size)
        entries = image_section_bytes(binary->image, ".rel.plt");
    size_t entry_size = words * arch->address_size, count = entries.size / entry_size;
    if (plt->size != arch->plt_header_size + count * arch->plt_step)
        return;
    for (size_t i = 0; i < count; i++)
        add_plt_entry(binary, plt->address + arch->plt_header_size + i * arch->plt_step, arch->plt_step,
                      load_unsigned(entries.data + i * entry_size, arch->address_size, binary->big_endian));
}

static void add_plts(struct binary *binary)
{
    vector_each (section, &binary->image->sections) {
        if (!section->data || !(section->flags & SHF_EXECINSTR) ||
            !(starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")) ||
            image_section_at(binary->image, section->address) != section)
            continue;
        if (binary->arch->plt_slot)
            add_decoded_plt(binary, section);
        else if (binary->arch->plt_step)
            add_ordered_plt(binary, section);
    }
}

static struct symbol shifted_symbol(const struct symbol *listed, uint64_t shift)
{
    return (struct symbol){listed->address - shift, listed->size, listed->linkage_name, .is_code = listed->is_code,
                           .has_guessed_size = true};
}

static void add_listed_symbols(struct binary *binary)
{
    const struct symbol_table *listed = binary->listed_symbols;
    struct symbol_table *table = &binary->symbols;
    if (!vector_reserve(&table->symbols, listed->symbols.count) ||
        !vector_reserve(&table->aliases, listed->aliases.count))
        return;
    vector_each (symbol, &listed->symbols)
        if (binary->is_module || !symbol->has_module)
            table->symbols.items[table->symbols.count++] = shifted_symbol(symbol, binary->listed_shift);
    vector_each (alias, &listed->aliases)
        if (!alias->has_module)
            table->aliases.items[table->aliases.count++] = shifted_symbol(alias, binary->listed_shift);
    vector_each (symbol, &table->symbols)
        note_if_mark(binary, symbol->linkage_name, symbol->address);
    vector_each (alias, &table->aliases)
        note_if_mark(binary, alias->linkage_name, alias->address);
}

struct symbol_table *binary_symbols(struct binary *binary)
{
    if (binary->has_read_symbols)
        return &binary->symbols;
    binary->has_read_symbols = true;
    if (binary->listed_symbols) {
        add_listed_symbols(binary);
        return &binary->symbols;
    }
    bool has_symtab =
        add_symbols(binary, binary->image, SHT_SYMTAB) || add_symbols(binary, binary->debug_image, SHT_SYMTAB);
    if (!has_symtab) {
        binary->symbol_image = open_debugdata(binary->image);
        add_symbols(binary, binary->symbol_image, SHT_SYMTAB);
        go_table_add_symbols(binary);
    }
    size_t first_dynamic = binary->symbols.symbols.count;
    add_symbols(binary, binary->image, SHT_DYNSYM);
    for (size_t i = first_dynamic; has_symtab && i < binary->symbols.symbols.count; i++)
        binary->symbols.symbols.items[i].is_repeat = true;
    symbol_table_finish(&binary->resolvers);
    add_plts(binary);
    symbol_table_free(&binary->resolvers);
    symbol_table_finish(&binary->symbols);
    return &binary->symbols;
}
