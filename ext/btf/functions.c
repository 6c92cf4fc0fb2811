// Ties BTF's prototypes to code. BTF knows a function only by its name, so the symbols must say where that is.
#include "btf/reader.h"

static void count_name(struct btf_source *source, const struct symbol *symbol)
{
    if (!symbol->is_code || starts_with(symbol->linkage_name, "__pfx_"))
        return;
    uint64_t key = hash_text(symbol->linkage_name, 0);
    struct name_count *entry = map_put(&source->function_names, &key);
    if (entry)
        entry->count++;
}

static uint32_t functions_with_name(struct btf_source *source, const char *name)
{
    if (!source->function_names.count) {
        struct symbol_table *table = binary_symbols(source->binary);
        vector_each (symbol, &table->symbols)
            count_name(source, symbol);
        vector_each (symbol, &table->aliases)
            count_name(source, symbol);
        if (memory_failed())
            map_free(&source->function_names);
    }
    uint64_t key = hash_text(name, 0);
    const struct name_count *entry = map_get(&source->function_names, &key);
    return entry ? entry->count : 0;
}

// Static functions of different files can share a name, and BTF does not say which of them it describes. 0 then.
static uint32_t prototype_named(struct type_store *store, const char *name)
{
    const struct records *records = btf_records(store);
    uint32_t id = records_find(records, NAMES_OF_FUNCTIONS, name);
    if (!id || functions_with_name(btf_source_of(store), name) > 1)
        return 0;
    uint32_t prototype = record_at(records, id)->type;
    for (; id; id = records_namesake(records, id))
        if (record_at(records, id)->type != prototype)
            return 0;
    return prototype;
}

// NULL for a function that is not written in C. The compiler names what it makes of `name` with a suffix: its unlikely
// blocks are `name.cold`, and `name.isra.0`, `name.constprop.0` and `name.part.0` are clones.
static struct type *function_named(struct type_store *store, const char *name)
{
    const char *suffix = *name ? strchr(name + 1, '.') : NULL;
    if (!suffix && !records_find(btf_records(store), NAMES_OF_FUNCTIONS, name))
        return NULL;
    LOCAL_TEXT(origin);
    text_append(&origin, name, suffix ? (size_t)(suffix - name) : strlen(name));
    bool is_clone = suffix && !starts_with(suffix, ".cold");
    // A clone may have lost its result as well as parameters.
    uint32_t prototype = is_clone ? 0 : prototype_named(store, text_string(&origin));
    struct type *function = btf_new_type(store, prototype, TYPE_FUNCTION, 0);
    if (function->kind != TYPE_FUNCTION)
        return NULL;
    function->bare_name = name;
    function->is_copy = suffix;
    function->is_defined = prototype;
    return function;
}

static struct type *function_of_symbol(struct type_store *store, const struct symbol *symbol)
{
    const struct symbol_table *table = binary_symbols(btf_source_of(store)->binary);
    struct type *function = function_named(store, symbol->linkage_name);
    for (size_t at = vector_count_up_to(&table->aliases, address, symbol->address);
         !function && at-- && table->aliases.items[at].address == symbol->address;)
        function = function_named(store, table->aliases.items[at].linkage_name);
    return function;
}

struct type *btf_function_at(struct type_store *store, uint64_t address)
{
    struct binary *binary = btf_source_of(store)->binary;
    const struct import *import = image_import_at(binary->image, address);
    const struct symbol *symbol = import ? NULL : symbol_table_at(binary_symbols(binary), address);
    if (!btf_records(store) || (import ? !import->name : !symbol || !symbol->is_code))
        return NULL;
    uint64_t key = address_key(import ? import->key : symbol->address);
    struct type *function = pointer_map_get(&store->by_origin, key);
    if (!function) {
        function = import ? function_named(store, import->name) : function_of_symbol(store, symbol);
        pointer_map_set(&store->by_origin, key, function);
    }
    return function && function->kind == TYPE_FUNCTION ? function : NULL;
}
