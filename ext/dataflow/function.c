// Sets up a function, and runs the stages that need no types.
#include "dataflow/function.h"

#include "dataflow/analysis_state.h"
#include "dataflow/extent.h"

// `_ZThn16_` starts the name of a thunk that subtracts 16, and then does what the function `_Z` and the rest does.
static struct type *function_of_thunk(struct analysis *analysis, const char *name, int64_t *this_adjustment)
{
    char *rest;
    *this_adjustment = -bounded(strtoull(name + strlen("_ZThn"), &rest, 10));
    if (*rest != '_')
        return NULL;
    LOCAL_TEXT(target_name);
    text_format(&target_name, "_Z%s", rest + 1);
    const struct symbol *target = symbol_table_named(binary_symbols(analysis->binary), text_string(&target_name));
    return target ? analysis->store.source->function_at(&analysis->store, target->address) : NULL;
}

struct type *function_by_symbol(struct analysis *analysis, uint64_t address, uint64_t *start, int64_t *this_adjustment)
{
    struct type_store *store = &analysis->store;
    const struct symbol *symbol = symbol_table_at(binary_symbols(analysis->binary), address);
    if (!symbol || !symbol->is_code || symbol->has_guessed_size)
        return NULL;
    *start = symbol->address;
    if (starts_with(symbol->linkage_name, "_ZThn"))
        return function_of_thunk(analysis, symbol->linkage_name, this_adjustment);
    return store->source->function_named(store, store->source->unit_at(store, address), symbol->linkage_name);
}

bool analysis_function_at(struct analysis *analysis, uint64_t address, struct function *function, struct task *task)
{
    struct type_store *store = analysis_store(analysis, task);
    struct binary *binary = analysis->binary;
    *function = (struct function){.store = store, .binary = binary, .debug_info = analysis->debug_info};
    if (!binary->arch->instructions)
        return false;
    function->abi = &binary->arch->instructions->abi;
    function->word_size = binary->arch->address_size;
    function->has_fixed_addresses = binary->image->header.e_type != ET_DYN;
    function->stack_node = NODE_ENTRY + function->abi->stack_pointer;
    function->type = store->source->function_at(store, address);
    store->source->read_body(store, address, &function->body);
    function->has_only_prototypes = function->type && !function->body.unit;
    if (!function->type) {
        uint64_t start;
        function->type = function_by_symbol(analysis, address, &start, &function->this_adjustment);
        function->body.declared = function->type;
    }

    struct extent *extent = &function->body.extent;
    if (!extent->ranges.count && !extent_without_debug_info(binary, address, extent))
        return false;
    return function_decode(function, extent) && function_read_variables(function) && function_run_dataflow(function);
}

void function_free(struct function *function)
{
    void *vectors[] = {function->steps.items,           function->operations.items, function->blocks.items,
                       function->edges[0].items,        function->edges[1].items,   function->order.items,
                       function->table_steps.items,     function->jumps.items,      function->tables.items,
                       function->nodes.items,           function->pages.items,      function->state_pages.items,
                       function->changes.items,         function->uses.items,       function->locations.items,
                       function->homes.items,           function->facts.items,      function->knowledge.items,
                       function->nearby_positions.items};
    for (size_t i = 0; i < LENGTH(vectors); i++)
        free(vectors[i]);
    function_body_free(&function->body);
    map_free(&function->sums);
    map_free(&function->slots);
    map_free(&function->nearby);
}
