#include "dwarf/source.h"

#include "dwarf/reader.h"

_Static_assert(offsetof(struct dwarf_source, operations) == 0, "source_of converts one pointer to the other");

static void free_source(struct type_source *operations)
{
    struct dwarf_source *source = (struct dwarf_source *)operations;
    catalog_free(&source->catalog);
    arena_free(&source->arena);
    map_free(&source->units);
    map_free(&source->scopes);
    free(source);
}

static struct type *read_target(struct type *pointer)
{
    return type_of(pointer->store, &origin_of(pointer)->die);
}

static void add_parameter(struct type_store *store, Dwarf_Die *die, type_list *parameters)
{
    if (dwarf_tag(die) == DW_TAG_formal_parameter)
        (void)vector_push(parameters, type_of(store, die));
}

// Go lists results among the parameters, and gives out registers in its own way. It agrees with C on one thing: a
// pointer that is the first result comes back in the first register.
static struct type *read_go_result(struct type_store *store, Dwarf_Die *function)
{
    die_each_child (child, function) {
        Dwarf_Attribute attribute;
        bool is_result = false;
        dwarf_formflag(dwarf_attr_integrate(&child, DW_AT_variable_parameter, &attribute), &is_result);
        if (is_result)
            return type_of(store, &child)->kind == TYPE_POINTER ? type_of(store, &child) : &store->void_type;
    }
    return &store->void_type;
}

static struct type *read_prototype(struct type *function, type_list *parameters)
{
    Dwarf_Die *die = &origin_of(function)->die, unit;
    if (dwarf_diecu(die, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Go)
        return read_go_result(function->store, die);
    die_each_child (child, die) {
        add_parameter(function->store, &child, parameters);
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            die_each_child (packed, &child)
                add_parameter(function->store, &packed, parameters);
    }
    return type_of(function->store, die);
}

static void read_template_arguments(struct type *type, type_list *arguments)
{
    die_each_child (child, &origin_of(type)->die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            (void)vector_push(arguments, type_of(type->store, &child));
}

// NULL if there is no entry.
static struct type *type_of_entry(struct type_store *store, const struct named_entry *entry)
{
    Dwarf_Die die;
    return entry && catalog_read_entry(catalog_of(store), entry->addr, &die) ? type_from_die(store, &die) : NULL;
}

static void find_structs_with_bare_name(struct type_store *store, const char *bare_name, type_list *types)
{
    const struct index *index = catalog_index(catalog_of(store), NULL, false);
    for (const struct named_entry *entry = index_find(index, NAMES_OF_STRUCTS, bare_name); entry;
         entry = index_earlier(index, entry)) {
        struct type *type = type_of_entry(store, entry);
        if (type)
            (void)vector_push(types, type);
    }
}

// A cheap test, before the qualified name is built. A backslash may stand for a byte that is not printable.
static bool may_be_named(Dwarf_Die *die, const char *name)
{
    const char *bare_name = dwarf_diename(die);
    return !name || (bare_name && (ends_with(name, bare_name) || strchr(name, '\\')));
}

static void find_named_structs(struct type_store *store, const char *name, type_list *types)
{
    const struct index *index = catalog_index(catalog_of(store), NULL, true);
    for (size_t i = 0; index && i < index->structs.count; i++) {
        Dwarf_Die die;
        if (!catalog_read_entry(catalog_of(store), index->structs.items[i], &die) || !may_be_named(&die, name))
            continue;
        struct type *type = type_from_die(store, &die);
        if (!task_continues(store->task, "reading types", -1))
            return;
        if (is_aggregate(type))
            (void)vector_push(types, type);
    }
}

static struct type *find_common_struct(struct type_store *store, struct source_unit *unit, const char *bare_name)
{
    return unit ? type_of_entry(store, catalog_common_struct(catalog_of(store), &unit->die, bare_name)) : NULL;
}

static struct type *find_function_at(struct type_store *store, uint64_t address)
{
    Dwarf_Die die;
    return debug_info_function_at(catalog_of(store)->debug_info, address, &die) ? type_from_die(store, &die) : NULL;
}

static struct type *find_function_named(struct type_store *store, struct source_unit *unit, const char *name)
{
    const struct index *index = unit ? catalog_index(catalog_of(store), &unit->die, false) : NULL;
    return type_of_entry(store, index_find(index, NAMES_OF_FUNCTIONS, name));
}

struct type_source *dwarf_source_create(struct debug_info *info, struct type_source *first)
{
    struct dwarf_source *source = memory_zeroed(1, sizeof *source);
    if (!source)
        return NULL;
    struct catalog *catalog = &source->catalog;
    *catalog = (struct catalog){.binary = info->binary, .debug_info = info, .lock = PTHREAD_MUTEX_INITIALIZER};
    catalog->first = first ? &((struct dwarf_source *)first)->catalog : catalog;
    source->operations = (struct type_source){
        .free = free_source,
        .read_target = read_target,
        .read_members = read_members,
        .read_template_arguments = read_template_arguments,
        .read_prototype = read_prototype,
        .spell = spell_type,
        .spell_member = spell_member_type,
        .stated_alignment = read_stated_alignment,
        .structs_with_bare_name = find_structs_with_bare_name,
        .named_structs = find_named_structs,
        .common_struct = find_common_struct,
        .unit_at = find_unit_at,
        .function_at = find_function_at,
        .function_named = find_function_named,
        .read_body = read_body,
        .variable_at = find_variable_at,
        .variable_named = find_variable_named,
        .read_type_file = read_type_file,
        .read_variable_file = read_variable_file,
        .has_destructor = has_destructor,
    };
    return &source->operations;
}
