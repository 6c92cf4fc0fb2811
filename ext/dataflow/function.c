// Sets up a function, and runs the stages that need no types.
#include "dataflow/function.h"
#include "dataflow/analysis_state.h"

bool function_load(struct type_store *store, uint64_t address, struct function *function)
{
    struct binary *binary = store->catalog.binary;
    const struct instruction_set *instructions = binary->arch->instructions;
    *function = (struct function){.store = store, .binary = binary, .frame_register = NO_REGISTER};
    if (!instructions)
        return false;
    function->abi = &instructions->abi;
    function->word_size = binary->arch->address_size;
    function->has_fixed_addresses = binary->image->header.e_type != ET_DYN;
    function->stack_node = NODE_ENTRY + function->abi->stack_pointer;
    function->is_described =
        binary_unit_at(binary, address, &function->unit) && binary_function_at(binary, address, &function->die);

    struct extent extent CLEANUP(extent_free) = {0};
    bool is_found = function->is_described ? extent_from_dwarf(&function->die, &extent)
                                           : extent_without_debug_info(binary, address, &extent);
    if (!is_found || !function_decode(function, &extent))
        return false;
    if (function->is_described && !function_read_variables(function))
        return false;
    return function_run_dataflow(function);
}

bool analysis_function_at(struct analysis *analysis, uint64_t address, struct function *function, struct task *task)
{
    analysis->store.catalog.task = task;
    return function_load(&analysis->store, address, function);
}

void function_free(struct function *function)
{
    void *vectors[] = {function->steps.items,       function->operations.items, function->blocks.items,
                       function->edges[0].items,    function->edges[1].items,   function->order.items,
                       function->table_steps.items, function->jumps.items,      function->tables.items,
                       function->nodes.items,       function->states.items,     function->changes.items,
                       function->uses.items,        function->locations.items,  function->homes.items,
                       function->call_sites.items,  function->facts.items,      function->knowledge.items};
    for (size_t i = 0; i < LENGTH(vectors); i++)
        free(vectors[i]);
    map_free(&function->sums);
    map_free(&function->slots);
}
