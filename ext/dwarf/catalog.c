#include "dwarf/catalog.h"

#include "base/exclusion.h"

static void index_free(struct index *index)
{
    if (!index)
        return;
    vector_free(&index->names);
    vector_free(&index->structs);
    vector_free(&index->variables[0]);
    vector_free(&index->variables[1]);
    map_free(&index->seen);
    free(index);
}

void catalog_free(struct catalog *catalog)
{
    vector_each (entry, &catalog->unit_indexes)
        index_free(entry->value);
    map_free(&catalog->unit_indexes);
    index_free(catalog->whole_indexes[0]);
    index_free(catalog->whole_indexes[1]);
    vector_free(&catalog->thread_symbols);
}

static bool is_first_sight(struct index *index, uint64_t key)
{
    return !pointer_map_get(&index->seen, key) && pointer_map_set(&index->seen, key, index);
}

static void add_name(struct index *index, enum name_space space, const char *name, Dwarf_Die *die)
{
    if (name)
        (void)vector_push(&index->names, (struct named_entry){hash_text(name, space), die->addr});
}

static const char *symbol_name_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(die);
}

static void add_variable(struct index *index, Dwarf_Die *die, bool is_in_function)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count = 0;
    uint64_t address;
    bool has_location = dwarf_hasattr(die, DW_AT_location) && dwarf_attr(die, DW_AT_location, &location);
    bool is_declaration = !has_location && dwarf_hasattr(die, DW_AT_declaration);
    if (is_declaration ? !index->is_whole_binary : !is_in_function)
        add_name(index, NAMES_OF_VARIABLES, symbol_name_of(die), die);
    if (!has_location || dwarf_getlocation(&location, &operations, &count) || !count || count > 3)
        return;
    bool is_address = operation_address(&location, operations, &address);
    unsigned last = operations[count - 1].atom;
    bool is_thread_local = count == 2 && (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address);
    if (count == 2 && last == DW_OP_plus_uconst) // one of several merged variables
        address += operations[1].number;
    else if (count > 1)
        is_address = false;
    if (is_address || is_thread_local)
        (void)vector_push(&index->variables[is_thread_local], (struct placed_entry){address, die->addr});
}

// Most definitions are repeated by every unit that includes their header.
static void add_struct(struct index *index, Dwarf_Die *die, Dwarf_Die *named, uint64_t scope)
{
    uint64_t size = die_number(die, DW_AT_byte_size, UINT64_MAX);
    const char *name = size == UINT64_MAX ? NULL : dwarf_diename(named);
    if (!name)
        return;
    uint64_t key = hash_mix(hash_mix(hash_text(name, scope), size), die_number(die, DW_AT_decl_line, 0));
    if (is_first_sight(index, key) && vector_push(&index->structs, named->addr))
        add_name(index, NAMES_OF_STRUCTS, name, named);
}

struct index_walk {
    struct index *index;
    uint64_t scope; // a hash of the enclosing names
    unsigned depth;
    bool is_in_c, is_in_function;
};

static void add_children(struct index_walk walk, Dwarf_Die *parent);

static void add_entry(struct index_walk walk, Dwarf_Die *die)
{
    struct index *index = walk.index;
    Dwarf_Die target;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_variable) {
        add_variable(index, die, walk.is_in_function);
    } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
        if (tag == DW_TAG_subprogram && !index->is_whole_binary && !index->enters_functions)
            add_name(index, NAMES_OF_FUNCTIONS, symbol_name_of(die), die);
        walk.is_in_function = true;
        if (index->enters_functions)
            add_children(walk, die);
    } else if (is_aggregate_tag(tag) || tag == DW_TAG_namespace) {
        if (index->is_whole_binary || index->lists_common_structs)
            add_struct(index, die, die, walk.scope);
        if (index->is_whole_binary && !walk.is_in_c)
            walk.scope = hash_text(dwarf_diename(die), walk.scope);
        if (!walk.is_in_c)
            add_children(walk, die);
    } else if (tag == DW_TAG_typedef && index->is_whole_binary && index->enters_functions) {
        if (die_reference(die, DW_AT_type, &target) && is_aggregate_tag(dwarf_tag(&target)) &&
            !dwarf_hasattr(&target, DW_AT_name))
            add_struct(index, &target, die, walk.scope);
    } else if (tag == DW_TAG_imported_unit) {
        if (die_reference(die, DW_AT_import, &target) && is_first_sight(index, die_key(&target)))
            add_children(walk, &target);
    }
}

static void add_children(struct index_walk walk, Dwarf_Die *parent)
{
    if (++walk.depth < MOST_NESTING)
        die_each_child (child, parent)
            add_entry(walk, &child);
}

static void add_unit(struct index *index, Dwarf_Die *unit)
{
    if (is_first_sight(index, die_key(unit)))
        add_children((struct index_walk){.index = index, .is_in_c = die_is_in_c(unit)}, unit);
}

static bool add_every_unit(struct catalog *catalog, struct index *index)
{
    Dwarf_Die entries;
    for (Dwarf_CU *at = NULL; debug_info_next_unit(catalog->debug_info, &at, &entries);) {
        if (!task_continues(catalog->task, "reading types", -1))
            return false;
        add_unit(index, &entries);
    }
    return !memory_failed();
}

static struct index *make_index(struct catalog *catalog, Dwarf_Die *unit, bool enters_functions)
{
    struct index *index = memory_zeroed(1, sizeof *index);
    if (!index)
        return NULL;
    index->is_whole_binary = !unit;
    index->enters_functions = enters_functions;
    index->lists_common_structs = catalog->binary->is_kernel && !enters_functions;
    if (unit)
        add_unit(index, unit);
    bool is_complete = (unit || add_every_unit(catalog, index)) && vector_sort_by(&index->names, hash) &&
                       vector_sort_by(&index->variables[0], address) && vector_sort_by(&index->variables[1], address);
    map_free(&index->seen);
    if (is_complete)
        return index;
    index_free(index);
    return NULL;
}

struct whole_index_request {
    struct catalog *catalog;
    bool enters_functions;
    const struct index *index;
};

static void provide_whole_index(void *context)
{
    struct whole_index_request *request = context;
    struct index **index = &request->catalog->first->whole_indexes[request->enters_functions];
    if (!*index)
        *index = make_index(request->catalog, NULL, request->enters_functions);
    request->index = *index;
}

const struct index *catalog_index(struct catalog *catalog, Dwarf_Die *unit, bool enters_functions)
{
    if (!unit) {
        struct whole_index_request request = {catalog, enters_functions};
        run_exclusively(&catalog->first->lock, provide_whole_index, &request, catalog->task);
        return request.index;
    }
    uint64_t key = die_key(unit) * 2 + enters_functions;
    struct index *index = pointer_map_get(&catalog->unit_indexes, key);
    if (index)
        return index;
    index = make_index(catalog, unit, enters_functions);
    if (index && pointer_map_set(&catalog->unit_indexes, key, index))
        return index;
    index_free(index);
    return NULL;
}

bool catalog_read_entry(struct catalog *catalog, void *addr, Dwarf_Die *die)
{
    return debug_info_entry(catalog->debug_info, addr, die);
}

struct named_entry *index_find(const struct index *index, enum name_space space, const char *name)
{
    uint64_t hash = hash_text(name, space);
    size_t count = index && name ? vector_count_up_to(&index->names, hash, hash) : 0;
    return count && index->names.items[count - 1].hash == hash ? &index->names.items[count - 1] : NULL;
}

const struct named_entry *index_earlier(const struct index *index, const struct named_entry *entry)
{
    return entry > index->names.items && entry[-1].hash == entry->hash ? entry - 1 : NULL;
}

struct placed_entry *index_variable_before(const struct index *index, bool is_thread_local, uint64_t address)
{
    size_t count = index ? vector_count_up_to(&index->variables[is_thread_local], address, address) : 0;
    return count ? &index->variables[is_thread_local].items[count - 1] : NULL;
}

struct named_entry *catalog_common_struct(struct catalog *catalog, Dwarf_Die *unit, const char *name)
{
    enum { MOST_UNITS = 16 };
    struct named_entry *entry = index_find(catalog_index(catalog, unit, false), NAMES_OF_STRUCTS, name);
    Dwarf_CU *at = NULL;
    Dwarf_Die other;
    for (unsigned i = 0; !entry && i < MOST_UNITS && debug_info_next_unit(catalog->debug_info, &at, &other); i++)
        entry = index_find(catalog_index(catalog, &other, false), NAMES_OF_STRUCTS, name);
    return entry;
}

static void read_thread_symbols(struct catalog *catalog, const struct image *image)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = image ? image_section_named(image, ".symtab", &header) : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_size)
            (void)vector_push(&catalog->thread_symbols,
                              (struct thread_symbol){symbol.st_value, symbol.st_size,
                                                     elf_strptr(image->elf, header.sh_link, symbol.st_name)});
}

const struct thread_symbol *catalog_thread_symbol(struct catalog *catalog, uint64_t offset)
{
    if (!catalog->has_read_thread_symbols) {
        pthread_mutex_lock(&catalog->binary->lock);
        read_thread_symbols(catalog, catalog->binary->debug_image);
        pthread_mutex_unlock(&catalog->binary->lock);
        vector_sort_by(&catalog->thread_symbols, offset);
        catalog->has_read_thread_symbols = true;
    }
    size_t count = vector_count_up_to(&catalog->thread_symbols, offset, offset);
    const struct thread_symbol *symbol = count ? &catalog->thread_symbols.items[count - 1] : NULL;
    return symbol && symbol->name && offset - symbol->offset < symbol->size ? symbol : NULL;
}
