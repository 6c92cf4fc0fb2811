// A table of symbols, sorted by address, with one name chosen for each address. Once it is finished, any thread may
// use it.
#pragma once

#include "base/text.h"

#include <pthread.h>

enum symbol_binding { SYMBOL_WEAK, SYMBOL_LOCAL, SYMBOL_GLOBAL };

struct symbol {
    uint64_t address, size;
    const char *linkage_name;
    const char *name; // see symbol_name
    uint8_t binding;
    uint8_t local_entry; // on powerpc, how far into a function a caller in the same binary enters it; else 0
    bool is_code, has_guessed_size : 1, has_type : 1;
    bool is_repeat : 1;  // from .dynsym, where .symtab has it too
    bool has_module : 1; // see kallsyms_module
    uint32_t enclosing;  // the nearest earlier symbol that reaches past this one, counted from 1
};

struct symbol_table {
    VECTOR(struct symbol) symbols;
    VECTOR(struct symbol) aliases; // the names that were not chosen, by address too
    bool prefers_last_alias;       // as perf does with kallsyms
    pthread_mutex_t lock;          // for the rest
    pointer_map by_name;
    struct pool pool;
};

// Sorts the symbols, chooses among aliases, and ends each guessed size at the next symbol.
bool symbol_table_finish(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

// The symbol that covers an address, or NULL.
struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);
// By linkage name, aliases included; a global one if there are several.
struct symbol *symbol_table_named(struct symbol_table *table, const char *linkage_name);
// The same for one or two look-ups, which would not repay an index.
struct symbol *symbol_table_scan_for(const struct symbol_table *table, const char *linkage_name);
// Demangled and printable.
const char *symbol_name(struct symbol_table *table, struct symbol *symbol);
// Appends a C++ or Rust name without its parameters, a Java method with them, or any other name as it is.
void demangle(const char *linkage_name, struct text *name);
