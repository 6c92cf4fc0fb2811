// Finds the static and thread-local variables of a binary, with their types.
#include "dwarf/reader.h"

static bool describe(struct type_store *store, void *addr, struct static_variable *variable)
{
    Dwarf_Die die;
    if (!catalog_read_entry(catalog_of(store), addr, &die))
        return false;
    variable->name = dwarf_diename(&die);
    variable->type = type_of(store, &die);
    return innermost_element(variable->type)->size;
}

static bool find_named(struct type_store *store, const struct index *index, const char *name,
                       struct static_variable *variable)
{
    struct named_entry *entry = index_find(index, NAMES_OF_VARIABLES, name);
    return entry && describe(store, entry->addr, variable);
}

// A vtable, type information or a guard, which the compiler makes and does not describe.
static bool is_generated(const char *name)
{
    return name && (starts_with(name, "_ZT") || starts_with(name, "_ZG"));
}

static bool find_declared(struct type_store *store, Dwarf_Die *unit, const char *name, struct static_variable *variable)
{
    if (is_generated(name))
        return false;
    return find_named(store, catalog_index(catalog_of(store), unit, false), name, variable) ||
           find_named(store, catalog_index(catalog_of(store), unit, true), name, variable);
}

bool find_variable_named(struct type_store *store, struct source_unit *unit, const char *name,
                         struct static_variable *variable)
{
    return unit && find_declared(store, &unit->die, name, variable);
}

// What the symbol table says about an address.
struct sought {
    bool is_thread_local;
    uint64_t address, start;
    const char *name; // NULL if there is no symbol
};

static bool find_placed(struct type_store *store, const struct index *index, const struct sought *sought,
                        struct static_variable *variable)
{
    struct placed_entry *entry = index_variable_before(index, sought->is_thread_local, sought->address);
    if (!entry || !describe(store, entry->addr, variable))
        return false;
    variable->address = entry->address;
    // A symbol also covers what initialises a flexible array. The linker moves discarded variables to address 0.
    if (sought->name && entry->address == sought->start)
        return true;
    return sought->address - entry->address < (uint64_t)variable->type->size &&
           (entry->address || sought->is_thread_local);
}

static bool find_in(struct type_store *store, Dwarf_Die *unit, bool enters_functions, const struct sought *sought,
                    struct static_variable *variable)
{
    const struct index *index = catalog_index(catalog_of(store), unit, enters_functions);
    if (find_placed(store, index, sought, variable))
        return true;
    // Other units may have a static of the same name. gcc gives thread-local variables no location on arm64.
    struct named_entry *entry = index_find(index, NAMES_OF_VARIABLES, sought->name);
    variable->address = sought->start;
    if (!entry)
        return false;
    if (sought->is_thread_local)
        return (unit || !index_earlier(index, entry)) && describe(store, entry->addr, variable);
    Dwarf_Die die;
    return unit && catalog_read_entry(catalog_of(store), entry->addr, &die) && !dwarf_hasattr(&die, DW_AT_location) &&
           describe(store, entry->addr, variable);
}

static struct sought seek_symbol(struct type_store *store, bool is_thread_local, uint64_t address)
{
    struct sought sought = {.is_thread_local = is_thread_local, .address = address};
    if (is_thread_local) {
        const struct thread_symbol *symbol = catalog_thread_symbol(catalog_of(store), address);
        sought.start = symbol ? symbol->offset : 0;
        sought.name = symbol ? symbol->name : NULL;
        return sought;
    }
    struct symbol_table *symbols = binary_symbols(catalog_of(store)->binary);
    const struct symbol *symbol = symbols ? symbol_table_at(symbols, address) : NULL;
    if (symbol && !symbol->is_code && (!symbol->has_guessed_size || symbol->address == address)) {
        sought.start = symbol->address;
        sought.name = symbol->linkage_name;
    }
    return sought;
}

// A variable that a module takes from the kernel. One that is larger than its room overlaps the next ones.
static bool find_import(struct type_store *store, Dwarf_Die *unit, uint64_t address, struct static_variable *variable)
{
    enum { MOST_ROOMS = 16 };
    unsigned found = 0;
    for (uint64_t room = 0; room < MOST_ROOMS; room++) {
        const struct import *import =
            image_import_at(catalog_of(store)->binary->image, address - room * ROOM_PER_IMPORT);
        struct static_variable other = {.address = import ? import->key : 0};
        if (import && find_declared(store, unit, import->name, &other) &&
            (other.type->size ? address - import->key < (uint64_t)other.type->size : !room)) {
            *variable = other;
            found++;
        }
    }
    return found == 1;
}

// As the kernel's jiffies and jiffies_64.
static bool find_by_alias(struct type_store *store, Dwarf_Die *unit, struct sought sought,
                          struct static_variable *variable)
{
    const struct symbol_table *table = binary_symbols(catalog_of(store)->binary);
    for (size_t at = vector_count_up_to(&table->aliases, address, sought.start);
         at-- && table->aliases.items[at].address == sought.start;) {
        sought.name = table->aliases.items[at].linkage_name;
        if (!sought.is_thread_local && find_in(store, unit, false, &sought, variable))
            return true;
    }
    return false;
}

// gcc describes every variable that a C unit refers to, unless it optimises at link time. clang describes only
// definitions.
static bool declares_what_it_uses(Dwarf_Die *unit)
{
    const char *producer = die_producer(unit);
    return starts_with(producer, "GNU C") && !starts_with(producer, "GNU C++");
}

bool find_variable_at(struct type_store *store, struct source_unit *from, enum reach reach, bool is_thread_local,
                      uint64_t address, struct static_variable *variable)
{
    Dwarf_Die *unit = from ? &from->die : NULL;
    if (unit && !is_thread_local && image_import_at(catalog_of(store)->binary->image, address))
        return find_import(store, unit, address, variable);
    struct sought sought = seek_symbol(store, is_thread_local, address);
    if (unit && find_in(store, unit, false, &sought, variable))
        return true;
    if (!sought.name || is_generated(sought.name))
        return false;
    if (unit && (find_by_alias(store, unit, sought, variable) || find_in(store, unit, true, &sought, variable)))
        return true;
    // Such a name is a function's own static, or something that the compiler made and did not describe.
    bool is_local = (strchr(sought.name, '.') && !strstr(sought.name, ".lto_priv")) || starts_with(sought.name, "_ZZ");
    return reach == REACH_ALL_UNITS && !(unit && (is_local || declares_what_it_uses(unit))) &&
           find_in(store, NULL, is_local, &sought, variable);
}
