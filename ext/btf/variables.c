// Finds a kernel's variables. BTF lists the per-CPU ones, by section, and as a rule no others.
#include "btf/reader.h"

#include <fnmatch.h>

enum form { PLAIN, ARRAY, POINTER, ARRAY_OF_POINTERS };

// The few other variables that much of Linux reaches its data through. Each has had its type for many years.
static const struct well_known {
    const char *pattern;     // of their names, as for fnmatch
    const char *struct_name; // NULL for unsigned long
    enum form form;
} well_known[] = {
    {"__SCK__*", "static_call_key", PLAIN},
    {"__cpu_*_mask", "cpumask", PLAIN},
    {"__tracepoint_*", "tracepoint", PLAIN},
    {"*_blob_sizes", "lsm_blob_sizes", PLAIN},
    {"__per_cpu_offset", NULL, ARRAY},
    {"vmemmap_base", NULL, PLAIN},
    {"const_pcpu_hot", "pcpu_hot", PLAIN},
    {"const_current_task", "task_struct", POINTER},
    {"boot_cpu_data", "cpuinfo_x86", PLAIN},
    {"init_mm", "mm_struct", PLAIN},
    {"init_net", "net", PLAIN},
    {"init_task", "task_struct", PLAIN},
    {"init_user_ns", "user_namespace", PLAIN},
    {"mem_map", "page", POINTER},
    {"node_data", "pglist_data", ARRAY_OF_POINTERS},
    {"pv_ops", "paravirt_patch_template", PLAIN},
    {"root_mem_cgroup", "mem_cgroup", POINTER},
    {"root_task_group", "task_group", PLAIN},
    {"vmemmap", "page", POINTER},
};

static struct type *unsigned_long(struct type_store *store)
{
    uint32_t id = records_find(btf_records(store), NAMES_OF_INTEGERS, "long unsigned int");
    if (!id)
        id = records_find(btf_records(store), NAMES_OF_INTEGERS, "unsigned long");
    return btf_type_of(store, id);
}

static struct type *made_of(struct type *element, enum type_kind kind, int64_t size)
{
    struct type *type = btf_new_type(element->store, 0, kind, size);
    if (type->kind == kind)
        type->element = element;
    return type;
}

static struct type *type_of_well_known(struct type_store *store, const struct well_known *variable)
{
    struct type *type = unsigned_long(store);
    if (variable->struct_name)
        type = btf_common_struct(store, NULL, variable->struct_name);
    if (!type || !type->size)
        return &store->void_type;
    if (variable->form == POINTER || variable->form == ARRAY_OF_POINTERS)
        type = made_of(type, TYPE_POINTER, btf_source_of(store)->binary->image->address_size);
    if (variable->form == ARRAY || variable->form == ARRAY_OF_POINTERS)
        type = made_of(type, TYPE_ARRAY, 0);
    return type;
}

static bool find_well_known(struct type_store *store, const char *name, struct static_variable *variable)
{
    for (const struct well_known *known = well_known; known < well_known + LENGTH(well_known); known++) {
        if (fnmatch(known->pattern, name, 0) != 0)
            continue;
        variable->name = name;
        variable->type = pointer_map_get(&store->by_origin, address_key((uintptr_t)known));
        if (!variable->type)
            variable->type = type_of_well_known(store, known);
        pointer_map_set(&store->by_origin, address_key((uintptr_t)known), variable->type);
        return variable->type->kind != TYPE_VOID;
    }
    return false;
}

static bool describe(struct type_store *store, uint32_t id, struct static_variable *variable)
{
    const struct btf_type *record = record_at(btf_records(store), id);
    variable->name = name_at(btf_records(store), record->name_off);
    variable->type = btf_type_of(store, record->type);
    return innermost_element(variable->type)->size;
}

bool btf_variable_named(struct type_store *store, struct source_unit *unit, const char *name,
                        struct static_variable *variable)
{
    (void)unit;
    const struct records *records = btf_records(store);
    uint32_t id = records_find(records, NAMES_OF_VARIABLES, name);
    if (id)
        return !records_namesake(records, id) && describe(store, id, variable);
    return records && btf_source_of(store)->binary->is_kernel && find_well_known(store, name, variable);
}

static bool find_section(struct binary *binary, const char *name, uint64_t *address)
{
    vector_each (section, &binary->image->sections)
        if (same_text(section->name, name)) {
            *address = section->address;
            return true;
        }
    // Code that was taken from a running kernel has no such section.
    const struct symbol *start =
        same_text(name, ".data..percpu") ? symbol_table_scan_for(binary_symbols(binary), "__per_cpu_start") : NULL;
    *address = start ? start->address : 0;
    return start;
}

// A compiler leaves every offset 0 for a loader to fill in. Only pahole knows them.
static bool has_offsets(const struct btf_type *section)
{
    const struct btf_var_secinfo *entries = btf_var_secinfos(section);
    return btf_vlen(section) < 2 || entries[0].offset != entries[btf_vlen(section) - 1].offset;
}

static void place_variables(struct btf_source *source)
{
    const struct records *records = source->records;
    source->variables.count = 0;
    for (uint32_t id = records->first_id; id < records->end_id; id++) {
        const struct btf_type *section = record_at(records, id);
        uint64_t start;
        if (!btf_is_datasec(section) || !has_offsets(section) ||
            !find_section(source->binary, name_at(records, section->name_off), &start))
            continue;
        for (unsigned i = 0; i < btf_vlen(section); i++) {
            const struct btf_var_secinfo *entry = btf_var_secinfos(section) + i;
            if (btf_is_var(record_at(records, entry->type)))
                (void)vector_push(&source->variables,
                                  (struct placed_variable){start + entry->offset, entry->type, entry->size});
        }
    }
    source->has_placed_variables = vector_sort_by(&source->variables, address) && !memory_failed();
}

static bool find_placed(struct type_store *store, uint64_t address, struct static_variable *variable)
{
    struct btf_source *source = btf_source_of(store);
    if (!source->has_placed_variables)
        place_variables(source);
    size_t count = source->has_placed_variables ? vector_count_up_to(&source->variables, address, address) : 0;
    const struct placed_variable *placed = count ? &source->variables.items[count - 1] : NULL;
    if (!placed || address - placed->address >= placed->size)
        return false;
    variable->address = placed->address;
    return describe(store, placed->id, variable);
}

// The only object of its kind often has the name of its struct, as `net_hotdata` does. Its size must agree.
static bool find_namesake_of_struct(struct type_store *store, const struct symbol *symbol,
                                    struct static_variable *variable)
{
    enum { MOST_PADDING = 127 }; // before the next symbol, from which a size is guessed
    variable->name = symbol->linkage_name;
    variable->type = btf_common_struct(store, NULL, symbol->linkage_name);
    if (!variable->type || variable->type->size <= (int64_t)btf_source_of(store)->binary->image->address_size)
        return false;
    return symbol->size - variable->type->size <= (symbol->has_guessed_size ? MOST_PADDING : 0);
}

bool btf_variable_at(struct type_store *store, struct source_unit *unit, enum reach reach, bool is_thread_local,
                     uint64_t address, struct static_variable *variable)
{
    (void)reach;
    struct binary *binary = btf_source_of(store)->binary;
    if (is_thread_local || !btf_records(store))
        return false;
    const struct import *import = image_import_at(binary->image, address);
    if (import) {
        variable->address = import->key;
        return import->name && btf_variable_named(store, unit, import->name, variable);
    }
    if (find_placed(store, address, variable))
        return true;
    const struct symbol *symbol = binary->is_kernel ? symbol_table_at(binary_symbols(binary), address) : NULL;
    if (!symbol || symbol->is_code)
        return false;
    variable->address = symbol->address;
    return (symbol->binding != SYMBOL_LOCAL && find_well_known(store, symbol->linkage_name, variable)) ||
           find_namesake_of_struct(store, symbol, variable);
}
