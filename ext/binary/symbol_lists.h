// Symbols from text files: kallsyms, and the perf-PID.map that a JIT compiler writes.
#pragma once

#include "binary/symbols.h"

struct code_span {
    uint64_t start, end;
};
typedef VECTOR(struct code_span) code_spans;

struct symbol_list {
    struct symbol_table table;
    struct text contents; // the names point into it
    size_t bad_lines, first_bad_line;
    // Where a compiler put one function in the place of another. A list has no times, so these addresses get no name.
    code_spans contested;
};

// Both take the list with its contents filled in. They return the reason if it holds no usable symbol.
const char *kallsyms_parse(struct symbol_list *list);
const char *perf_map_parse(struct symbol_list *list);
void symbol_list_free(struct symbol_list *list);

// Sorts the symbols, and fills in `contested`.
void symbol_list_find_contested(struct symbol_list *list);
bool symbol_list_is_contested(const struct symbol_list *list, uint64_t address, uint64_t size);

// The module that a kallsyms symbol belongs to, as `[name]`; empty for the kernel itself.
const char *kallsyms_module(const struct symbol *symbol);
