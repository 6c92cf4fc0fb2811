// Symbols from text files: kallsyms, and the perf-PID.map that a JIT compiler writes.
#pragma once

#include "binary/symbols.h"

struct symbol_list {
    struct symbol_table table;
    struct text contents; // the names point into it
    size_t bad_lines, first_bad_line;
};

// Both take the list with its contents filled in. They return the reason if it holds no usable symbol.
const char *kallsyms_parse(struct symbol_list *list);
const char *perf_map_parse(struct symbol_list *list);
void symbol_list_free(struct symbol_list *list);

// The module that a kallsyms symbol belongs to, as `[name]`; empty for the kernel itself.
const char *kallsyms_module(const struct symbol *symbol);
