// Any bytes as a kallsyms file, a JIT map and a jitdump.
#include "binary/symbol_lists.h"

#include "binary/jitdump.h"

static void parse(const char *(*parser)(struct symbol_list *), const uint8_t *data, size_t size)
{
    struct symbol_list list = {0};
    text_append(&list.contents, (const char *)data, size);
    if (!parser(&list)) {
        vector_each (symbol, &list.table.symbols) {
            if (!symbol_name(&list.table, symbol) ||
                (symbol->size && symbol_table_at(&list.table, symbol->address) != symbol))
                abort();
            if (parser == kallsyms_parse && *kallsyms_module(symbol) && *kallsyms_module(symbol) != '[')
                abort();
        }
    }
    symbol_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(kallsyms_parse, data, size);
    parse(perf_map_parse, data, size);
    struct jitdump dump = {0};
    jitdump_parse((struct bytes){data, size}, &dump);
    vector_each (code, &dump.codes)
        if (strlen(code->name) >= size)
            abort();
    vector_each (line, &dump.lines)
        if (line->file && strlen(line->file) >= size)
            abort();
    jitdump_free(&dump);
    return 0;
}
