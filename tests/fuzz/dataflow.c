// An ELF file with DWARF or BTF: types its accesses, and lists and reorders its types. Seed it with small programs.
#include "dataflow/analysis.h"
#include "types/advice.h"

#include <assert.h>

enum { MOST_INSTRUCTIONS = 4000, MOST_TYPES = 64 };

static void type_accesses(struct binary *binary, struct analysis *analysis, struct task *task)
{
    unsigned count = 0;
    struct instruction instruction;
    struct symbol_table *table = binary_symbols(binary);
    vector_each (symbol, &table->symbols)
        for (uint64_t at = 0; symbol->is_code && at < symbol->size && count++ < MOST_INSTRUCTIONS &&
                              binary_decode(binary, symbol->address + at, &instruction);
             at += instruction.size) {
            const struct typing *typing = analysis_type_at(analysis, instruction.address, task);
            assert(!typing || !typing->type != !typing->type_reason);
            if (instruction.access)
                analysis_type_with_data(analysis, instruction.address, analysis,
                                        table->symbols.items[count % table->symbols.count].address + at, task);
        }
}

static void lay_out_types(struct analysis *analysis, struct task *task)
{
    type_list types AUTO_FREE = {0};
    member_rows members AUTO_FREE = {0};
    struct advice advice;
    analysis_named_types(analysis, NULL, &types, task);
    for (size_t i = 0; i < types.count && i < MOST_TYPES && layout_members(types.items[i], &members, task); i++) {
        const struct typing *last = members.count ? &vector_last(&members)->typing : NULL;
        if (last && last->field)
            layout_advise(types.items[i], &(struct field_use){last, 1000, 1000, 1000}, 1, 64, &advice, task);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void *copy = size ? memory_zeroed(size, 1) : NULL;
    struct image *image = copy ? image_from_memory("input", memcpy(copy, data, size), size) : NULL;
    struct binary *binary = image ? binary_create(image, NULL) : NULL;
    struct analysis *analysis = binary ? analysis_create(binary) : NULL;
    struct task task = {0};
    if (analysis) {
        type_accesses(binary, analysis, &task);
        lay_out_types(analysis, &task);
    }
    analysis_free(analysis);
    binary_free(binary);
    memory_clear_failure();
    return 0;
}
